"""The file that puts /driftctl into a client's menu. The prompt hook gives the answer, so no model is asked."""

from pathlib import Path

from driftctl.agents.install.settings_file import SettingsFile, read_text_or_empty
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter

_MARKER = "# Written by `driftctl hooks install`, which overwrites any edit. `hooks uninstall` takes it out."
_DESCRIPTION = "List or undo prompts, see the guard's status, reset it, or calibrate the brake"
_TEXTS = {
    ".md": f"""---
{_MARKER}
description: {_DESCRIPTION}
argument-hint: "[prompts|undo|status|reset|calibrate|mistaken|exclude]"
disable-model-invocation: true
---
Use no tool. Say only that driftctl's hook did not answer this command, and that `driftctl hooks status` tells why.
""",
    ".toml": f"""{_MARKER}
description = "{_DESCRIPTION}"
prompt = "/driftctl {{{{args}}}}"
""",
}


class SlashCommand:
    """The hooks work without this file, so an error only warns. A file that the user wrote is never touched."""

    def __init__(self, path: Path | None, reporter: Reporter) -> None:
        self._path = path
        self._reporter = reporter
        self.is_new = False

    @property
    def files(self) -> list[Path]:
        return [SettingsFile(self._path, None).target] if self._path else []

    @property
    def is_ours(self) -> bool:
        return self._path is not None and _MARKER in read_text_or_empty(self._path)

    def add(self) -> None:
        if not self._path:
            return
        try:
            file = SettingsFile.read(self._path)
            if file.text is not None and not self.is_ours:
                raise DriftError(f"{self._path} was not written by driftctl.")
            if file.text != _TEXTS[self._path.suffix]:
                file.write(_TEXTS[self._path.suffix])
                self.is_new = file.text is None
        except (DriftError, OSError) as error:
            self._reporter.warn(f"/driftctl is not installed: {error} Type `driftctl status` in the chat instead.")

    def remove(self) -> None:
        try:
            if self._path and self.is_ours:
                SettingsFile.read(self._path).write(None)
        except (DriftError, OSError) as error:
            self._reporter.warn(f"/driftctl could not be removed: {error}")

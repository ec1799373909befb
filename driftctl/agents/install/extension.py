"""Installs a client's NAME_extension.js. It is copied, so that it can still warn after driftctl has been removed."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from driftctl.agents.install import hook_command
from driftctl.agents.install.clients import Target
from driftctl.agents.install.settings_file import SettingsFile
from driftctl.system.errors import DriftError

_HEADER = "// Written by `driftctl hooks install --agent "
_COMMAND = re.compile(r"(?m)^const COMMAND = (\[.*\]);\r?$")


class Extension:
    """The counterpart of `HookSettings` for a client that loads an extension."""

    def __init__(self, target: Target, file: SettingsFile) -> None:
        self._target = target
        self._file = file
        self._text = file.text or ""

    def commands(self) -> list[list[str]]:
        if not self._text.startswith(_HEADER):
            return []
        try:
            return [[str(word) for word in json.loads(found)] for found in _COMMAND.findall(self._text)] or [[]]
        except ValueError:
            return [[]]

    def has_user_entries(self) -> bool:
        return not self.commands() and "agent-event" in self._text

    def error(self) -> str | None:
        return None

    def is_up_to_date(self) -> bool:
        return all(self._text == self._source(argv) for argv in self.commands())

    def empty_parts(self) -> dict[str, str]:
        return {}

    def with_hooks(self, options: Sequence[str]) -> str:
        if self._text.strip() and not self.commands():
            raise DriftError(f"{self._file.path} was not written by driftctl. Give it another name, and try again.")
        return self._source(hook_command.argv(self._target, options))

    def without_hooks(self, empty_parts: Mapping[str, str]) -> str | None:
        return None

    def _source(self, argv: Sequence[str]) -> str:
        name = self._target.setup.name
        start, rest = (
            Path(__file__).with_name(it).read_text(encoding="utf-8")
            for it in ("extension_start.js", f"{name}_extension.js")
        )
        source = f"{_HEADER}{name}`, which overwrites any edit. `hooks uninstall` takes it out.\n{start}\n{rest}"
        source = source.replace('WARNING = ""', f"WARNING = {json.dumps(hook_command.warning(self._target))}")
        return source.replace("COMMAND = []", f"COMMAND = {json.dumps(argv)}")

"""The hooks of the plugins in driftctl's repository, and finding a plugin that is installed."""

import tomllib
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from driftctl.agents.adapter import HookSetup, Scope
from driftctl.agents.install.clients import global_target, settings_files
from driftctl.agents.install.hook_command import notice_command
from driftctl.agents.install.hook_settings import hook_group, setting_in
from driftctl.agents.install.settings_file import read_text_or_empty
from driftctl.text.json_fields import Record, record

FALLBACK_PROGRAM = "~/.local/bin/driftctl"
"""Where pipx and uv put it. A client that is started from a desktop may not have that folder on PATH."""
_ID = "driftctl@driftctl"
"""The plugin's name, and its marketplace's."""
_WARNING_EVENTS = ("SessionStart", "UserPromptSubmit", "BeforeAgent")
_MISSING = (
    "driftctl is missing or out of date, so its plugin records nothing. Install it from the repository that the plugin "
    "came from, with `pipx install git+URL`. The name driftctl on PyPI belongs to another project."
)


def plugin_hooks(setup: HookSetup) -> Record:
    """Return the content of a plugin's hooks.json. Every command succeeds, even if another program has our name."""
    # With --scope first, a release that would ignore it, and so record every folder, fails instead.
    arguments = f"--scope {Scope.PLUGIN} agent-event {setup.name} 2>/dev/null"
    runs = [f"{program} {arguments}" for program in ("driftctl", FALLBACK_PROGRAM)]
    endings = {event: notice_command(setup, _MISSING) if event in _WARNING_EVENTS else "true" for event in setup.events}
    return {"hooks": {event: [hook_group(setup, event, " || ".join([*runs, it]))] for event, it in endings.items()}}


def find_plugin(setup: HookSetup, root: Path | None) -> Path | None:
    """Return the file that enables the client's plugin, in the project if there is one."""
    folder = global_target(setup).folder
    match setup.name:
        case "claude-code":
            for file in settings_files(setup, root):
                if (enabled := setting_in(file, "enabledPlugins", _ID)) is not None:
                    return file if enabled else None
        case "codex":
            with suppress(ValueError):
                plugins = record(tomllib.loads(read_text_or_empty(file := folder / "config.toml")).get("plugins"))
                return file if _ID in plugins and record(plugins[_ID]).get("enabled", True) else None
        case "gemini" if (file := folder / "extensions/driftctl").is_dir():
            return file if _is_enabled_in_gemini(file, root) else None
    return None


def _is_enabled_in_gemini(extension: Path, root: Path | None) -> bool:
    """The last pattern that matches the folder decides. One that starts with `!` disables."""
    rules = setting_in(extension.with_name("extension-enablement.json"), extension.name, "overrides")
    patterns = map(str, rules) if isinstance(rules, list) else ()
    matching = [it for it in patterns if fnmatchcase(f"{root or Path.home()}/", it.removeprefix("!"))]
    return not (matching and matching[-1].startswith("!"))

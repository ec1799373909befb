"""Adds and removes driftctl's entries among the hooks in a client's JSON settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from json import JSONDecodeError, dumps
from pathlib import Path
from typing import Any, NamedTuple

from driftctl.agents.adapter import HookSetup, Scope
from driftctl.agents.install import hook_command, jsonc_editor
from driftctl.agents.install.clients import Target
from driftctl.agents.install.settings_file import SettingsFile, read_text_or_empty
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import Record, record

_WHOLE_FILE, _VERSION = "", "version"
_TIMEOUT = 30
"""Seconds. It has to cover a first scan of a large project; a client that gives up lets the call through."""
_SHORT_TIMEOUTS = {"SessionEnd": 3, "sessionEnd": 3, "Interrupt": 3}
"""At these events the user is waiting. At the end of a session, Codex allows no more."""


class _Entry(NamedTuple):
    event: str
    path: tuple[str | int, ...]
    command: str


class HookSettings:
    def __init__(self, target: Target, file: SettingsFile) -> None:
        self._target = target
        self._setup = target.setup
        self._file = file
        self._text = file.text if file.text and file.text.strip() else "{}\n"
        self._settings = self._parse()
        # With a link, one file can hold both local and global hooks.
        self._entries = [it for it in _entries(self._text) if target.scope in hook_command.scopes_in(it.command)]

    def commands(self) -> list[list[str]]:
        """Return the arguments of each hook that driftctl installed."""
        return [words for it in self._entries if (words := hook_command.parse_argv(it.command))]

    def has_user_entries(self) -> bool:
        """Return whether the user runs driftctl by a command of their own."""
        return len(self._entries) > len(self.commands())

    def error(self) -> str | None:
        setup, file = self._setup, self._file
        if file.bom and setup.rejects_byte_order_mark:
            return f"{setup.title} cannot read the file as it is encoded. Save it as UTF-8 with no byte-order mark."
        return None

    def is_up_to_date(self) -> bool:
        return {it.event for it in self._entries} >= set(self._setup.events) - set(self._setup.optional_events)

    def empty_parts(self) -> dict[str, str]:
        """Return the source of the empty lists and objects, and note any version, so that uninstalling keeps them."""
        paths = [("hooks",), *(("hooks", it) for it in self._settings["hooks"])] if "hooks" in self._settings else []
        parts = {"/".join(path): jsonc_editor.source(self._text, path) for path in paths}
        parts |= {} if self._file.text is None else {_WHOLE_FILE: self._file.text}
        version = {_VERSION: ""} if _VERSION in self._settings else {}
        return {name: text for name, text in parts.items() if jsonc_editor.is_empty(text)} | version

    def with_hooks(self, options: Sequence[str]) -> str:
        """Return the text with our hooks appended or updated in place, as Codex approves a hook by its position."""
        text, command = self._text, hook_command.shell_line(self._target, options)
        for entry in self._entries:
            if entry.command != command and hook_command.parse_argv(entry.command):
                text = jsonc_editor.replace(text, (*entry.path, "command"), dumps(command, ensure_ascii=False))
        present = {it.event for it in self._entries}
        groups = {
            event: hook_group(self._setup, event, command) for event in self._setup.events if event not in present
        }
        if self._setup.is_flat and _VERSION not in self._settings:
            text = jsonc_editor.append(text, (), 1, key=_VERSION)
        if "hooks" not in self._settings:
            return jsonc_editor.append(text, (), {event: [group] for event, group in groups.items()}, key="hooks")
        for event, group in groups.items():
            if event in self._settings["hooks"]:
                text = jsonc_editor.append(text, ("hooks", event), group)
            else:
                text = jsonc_editor.append(text, ("hooks",), [group], key=event)
        return text

    def without_hooks(self, empty_parts: Mapping[str, str]) -> str | None:
        """Return the text without our hooks, or None if the file existed only for them."""
        text = self._text
        for entry in reversed(self._entries):
            if hook_command.parse_argv(entry.command):
                text = _prune(jsonc_editor.remove(text, entry.path), entry.path[:-1], empty_parts)
        left = jsonc_editor.parse(text)
        if self._setup.is_flat and _VERSION in left and _VERSION not in empty_parts and not left.get("hooks"):
            text = jsonc_editor.remove(text, (_VERSION,))
        if jsonc_editor.is_empty(text):
            return empty_parts.get(_WHOLE_FILE, "{}\n" if self._file.path.is_symlink() else None)
        return text

    def _parse(self) -> Any:
        try:
            settings = jsonc_editor.parse(self._text, comments=self._setup.allows_comments)
        except JSONDecodeError as error:
            problem = f"is not valid JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        except (ValueError, RecursionError) as error:
            problem = f"is not valid JSON: {error}"
        else:
            if not (problem := _shape_error(settings, self._setup.events)):
                return settings
        raise DriftError(f"{self._file.path} {problem}.\nIt was left as it is. Correct it, and try again.")


def hook_group(setup: HookSetup, event: str, command: str) -> Record:
    """Return the item to add to an event's list."""
    label = {setup.label_key: "driftctl"} if setup.label_key else {}
    timeout = _SHORT_TIMEOUTS.get(event, _TIMEOUT) * setup.timeout_units_per_second
    hook = {"type": "command", **label, "command": command, setup.timeout_key: timeout}
    return hook if setup.is_flat else {"hooks": [hook]}


def has_hooks(path: Path, scope: Scope) -> bool:
    """Return whether a hook, and not a permission rule, runs driftctl. Text that is not JSON is only searched."""
    text = read_text_or_empty(path)
    with suppress(ValueError, AttributeError, RecursionError):
        text = "\n".join(it.command for it in _entries(text))
    return scope in hook_command.scopes_in(text)


def setting_in(path: Path, *keys: str) -> object:
    """Return a value from a client's JSON settings, or None if it is not set or cannot be read."""
    with suppress(ValueError, RecursionError):
        return reduce(lambda value, key: record(value).get(key), keys, jsonc_editor.parse(read_text_or_empty(path)))
    return None


def _shape_error(settings: Any, events: Sequence[str]) -> str:
    if not isinstance(settings, dict):
        return "does not hold a JSON object"
    if not isinstance(hooks := settings.get("hooks", {}), dict):
        return 'has "hooks" that is not an object'
    invalid = [event for event in events if not isinstance(hooks.get(event, []), list)]
    return f'has "hooks.{invalid[0]}" that is not a list' if invalid else ""


def _entries(text: str) -> Iterator[_Entry]:
    """Yield every hook that runs driftctl, in the order of the file."""
    for event, groups in jsonc_editor.parse(text).get("hooks", {}).items():
        for group_number, group in _indexed_objects(groups):
            path: tuple[str | int, ...] = ("hooks", event, group_number)
            grouped = [((*path, "hooks", number), hook) for number, hook in _indexed_objects(group.get("hooks"))]
            for hook_path, hook in grouped or [(path, group)]:
                arguments = hook["args"] if isinstance(hook.get("args"), list) else []
                command = " ".join(map(str, [hook.get("command") or hook.get("bash") or hook.get("exec"), *arguments]))
                if hook_command.scopes_in(command):
                    yield _Entry(event, hook_path, command)


def _indexed_objects(value: Any) -> list[tuple[int, Record]]:
    return [(n, item) for n, item in enumerate(value) if isinstance(item, dict)] if isinstance(value, list) else []


def _prune(text: str, path: jsonc_editor.JsonPath, empty_parts: Mapping[str, str]) -> str:
    """Remove the lists and objects that are left empty, up to the first that was there before the install."""
    while path and jsonc_editor.is_empty(jsonc_editor.source(text, path)):
        if original := empty_parts.get("/".join(map(str, path))):
            return jsonc_editor.replace(text, path, original)
        text, path = jsonc_editor.remove(text, path), path[:-1]
    return text

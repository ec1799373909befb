"""Our entries among the hooks in a client's JSON settings."""

from collections.abc import Iterator, Mapping, Sequence
from json import JSONDecodeError, dumps
from typing import Any, NamedTuple

from driftctl.agents.install import hook_command, jsonc_editor
from driftctl.agents.install.clients import Setup
from driftctl.agents.install.settings_file import SettingsFile
from driftctl.system.errors import DriftError

_WHOLE = ""


class _Entry(NamedTuple):
    event: str
    place: tuple[str | int, ...]
    command: str


class HookSettings:
    def __init__(self, setup: Setup, file: SettingsFile) -> None:
        self._setup = setup
        self._file = file
        self._text = file.text if file.text and file.text.strip() else "{}\n"
        self._settings = self._parsed()
        self._entries = list(_entries(self._text))

    def commands(self) -> list[list[str]]:
        """Those that `with_ours` wrote."""
        return [words for it in self._entries if (words := hook_command.words_of(it.command))]

    def has_own_entries(self) -> bool:
        """Whether the user runs driftctl by a command of their own."""
        return len(self._entries) > len(self.commands())

    def fault(self) -> str | None:
        setup, file = self._setup, self._file
        if file.mark and not setup.byte_order_mark:
            return f"{setup.title} cannot read the file as it is encoded. Save it as UTF-8 with no byte-order mark."
        if setup.off_switch:
            keys, off = setup.off_switch
            value = self._settings
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            if value is off:
                return f"{'.'.join(keys)} is {dumps(off)} there, so no hook runs. Take that setting out."
        return None

    def is_whole(self) -> bool:
        return {it.event for it in self._entries} >= set(self._setup.events)

    def empty_parts(self) -> dict[str, str]:
        """What `without_ours` could not tell from the parts that `with_ours` adds."""
        places = [("hooks",), *(("hooks", it) for it in self._settings["hooks"])] if "hooks" in self._settings else []
        parts = {"/".join(place): jsonc_editor.source(self._text, place) for place in places}
        parts |= {} if self._file.text is None else {_WHOLE: self._file.text}
        return {name: text for name, text in parts.items() if jsonc_editor.is_bare(text)}

    def with_ours(self, options: Sequence[str]) -> str:
        """Added after the others, or changed in place: Codex knows an approved hook by its position."""
        text, command = self._text, hook_command.line(self._setup, options)
        for entry in self._entries:
            if entry.command != command and hook_command.words_of(entry.command):
                text = jsonc_editor.replace(text, (*entry.place, "command"), dumps(command, ensure_ascii=False))
        present = {it.event for it in self._entries}
        hook = {"type": "command", **dict(self._setup.label), "command": command}
        groups = {
            event: {"hooks": [hook | {"timeout": self._setup.timeout(event)}]}
            for event in self._setup.events
            if event not in present
        }
        if "hooks" not in self._settings:
            return jsonc_editor.append(text, (), {event: [group] for event, group in groups.items()}, key="hooks")
        for event, group in groups.items():
            if event in self._settings["hooks"]:
                text = jsonc_editor.append(text, ("hooks", event), group)
            else:
                text = jsonc_editor.append(text, ("hooks",), [group], key=event)
        return text

    def without_ours(self, empty_parts: Mapping[str, str]) -> str | None:
        """None if the file was there only for them."""
        text = self._text
        for entry in reversed(self._entries):
            if hook_command.words_of(entry.command):
                text = _pruned(jsonc_editor.remove(text, entry.place), entry.place[:-1], empty_parts)
        if jsonc_editor.is_bare(text):
            return empty_parts.get(_WHOLE, "{}\n" if self._file.path.is_symlink() else None)
        return text

    def _parsed(self) -> Any:
        try:
            settings = jsonc_editor.parse(self._text, comments=self._setup.comments)
        except JSONDecodeError as error:
            problem = f"is not valid JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        except (ValueError, RecursionError) as error:
            problem = f"is not valid JSON: {error}"
        else:
            if not (problem := _misshapen(settings, self._setup.events)):
                return settings
        raise DriftError(f"{self._file.path} {problem}.\nIt was left as it is. Correct it, and try again.")


def runs_driftctl(text: str) -> bool:
    """Only a hook counts, and not a permission rule, say. TOML, JavaScript and broken JSON are only searched."""
    try:
        return any(_entries(text))
    except (ValueError, AttributeError, RecursionError):
        return hook_command.runs_driftctl(text)


def _misshapen(settings: Any, events: Sequence[str]) -> str:
    if not isinstance(settings, dict):
        return "does not hold a JSON object"
    if not isinstance(hooks := settings.get("hooks", {}), dict):
        return 'has "hooks" that is not an object'
    return next(
        (f'has "hooks.{it}" that is not a list' for it in events if not isinstance(hooks.get(it, []), list)), ""
    )


def _entries(text: str) -> Iterator[_Entry]:
    """Every hook that runs driftctl, in the order of the file."""
    for event, groups in jsonc_editor.parse(text).get("hooks", {}).items():
        for group_number, group in _objects(groups):
            for number, hook in _objects(group.get("hooks")):
                arguments = hook["args"] if isinstance(hook.get("args"), list) else []
                command = " ".join(map(str, [hook.get("command"), *arguments]))
                if hook_command.runs_driftctl(command):
                    yield _Entry(event, ("hooks", event, group_number, "hooks", number), command)


def _objects(listed: Any) -> list[tuple[int, dict[str, Any]]]:
    return [
        (number, it) for number, it in enumerate(listed if isinstance(listed, list) else []) if isinstance(it, dict)
    ]


def _pruned(text: str, place: jsonc_editor.Place, empty_parts: Mapping[str, str]) -> str:
    """Without the lists and objects that are left empty, up to one that was there before."""
    while place and jsonc_editor.is_bare(jsonc_editor.source(text, place)):
        if original := empty_parts.get("/".join(map(str, place))):
            return jsonc_editor.replace(text, place, original)
        text, place = jsonc_editor.remove(text, place), place[:-1]
    return text

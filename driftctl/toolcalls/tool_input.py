"""Reads the command, path and text from a call's input, whatever names the client uses for tools and fields."""

import json
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache

from driftctl.toolcalls.excerpts import digest

_COMMENTARY = frozenset(
    ("description", "explanation", "justification", "reason", "reasoning", "thought", "instruction", "security_risk")
)
_MAX_FIELD = 16_000
_POSSIBLE_PATH = r"""File: ([^\r\n\0]+)|"([^"\n\0]+)"|'([^'\n\0]+)'|([^\s\0"';|&<>()*=]+)"""
_MAX_POSSIBLE_PATHS = 300
_SAVING_VERBS = frozenset(("create", "update", "add", "set", "edit", "save"))
_SHELL_WORDS = frozenset(
    ("bash", "sh", "zsh", "shell", "powershell", "terminal", "cmd", "command", "exec", "execute", "run", "console")
)
_COMMAND_FIELDS = ("command", "cmd", "commands", "script", "keystrokes", "commandline", "action")
_PATH_FIELDS = (
    *("file_path", "filepath", "path", "file", "filename", "file_name"),
    *("target_file", "notebook_path", "absolute_path"),
)


@lru_cache(maxsize=256)
def name_words(tool: str) -> tuple[str, ...]:
    """Split a tool's name: `BashOutput`, `bash_output` and `mcp__server__bash-output` give `bash` and `output`."""
    name = tool.rpartition("__")[2]
    spaced = (
        f" {it}" if it.isupper() and before.islower() else it if it.isalnum() else " "
        for before, it in zip(f" {name}", name, strict=False)
    )
    return tuple("".join(spaced).lower().split())


def call_key(tool: str, tool_input: object) -> str | None:
    """Return a hash that is equal for identical calls, or None if the input is unknown."""
    if tool_input is None:
        return None
    try:
        return digest(tool, json.dumps(_without_commentary(tool, tool_input), sort_keys=True, default=repr))
    except RecursionError:
        return None


def _without_commentary(tool: str, tool_input: object) -> object:
    """Drop the fields that only explain the call, unless they are all there is or are what the tool saves."""
    if not isinstance(tool_input, dict):
        return tool_input
    is_about_files = field(tool_input, *_COMMAND_FIELDS, *_PATH_FIELDS) is not None
    if not is_about_files and not _SAVING_VERBS.isdisjoint(name_words(tool)):
        return tool_input
    dropped = _COMMENTARY | {"summary"} if is_about_files else _COMMENTARY
    return {name: value for name, value in tool_input.items() if name not in dropped} or tool_input


def field(tool_input: object, *names: str) -> object:
    """Return the first of these fields that the input has, ignoring case."""
    if not isinstance(tool_input, dict):
        return None
    fields = {str(name).lower(): value for name, value in tool_input.items()}
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def path_of(tool_input: object) -> str | None:
    path = field(tool_input, *_PATH_FIELDS)
    return path if isinstance(path, str) else None


def possible_paths(tool_input: object) -> list[str]:
    """Return the call's path, or else the words of its command or patch, any of which may be a path."""
    if path := path_of(tool_input):
        return [] if "\0" in path else [path]
    found = [match for text in texts_in(tool_input) for match in re.findall(_POSSIBLE_PATH, text)]
    found.sort(key=lambda groups: not groups[0])  # A patch's `Update File:` lines come first.
    return list(dict.fromkeys(map("".join, found)))[:_MAX_POSSIBLE_PATHS]


def is_shell(tool: str) -> bool:
    return not _SHELL_WORDS.isdisjoint(name_words(tool))


def quotes_old_text(tool: str) -> bool:
    """Whether a tool edits a file by naming the text to replace, rather than by writing all of it."""
    return not {"edit", "multiedit", "replace", "patch"}.isdisjoint(name_words(tool))


def command_of(tool: str, tool_input: object) -> str | None:
    """Return the command line of a shell tool, or None for any other tool."""
    if not is_shell(tool):
        return None
    command = field(tool_input, *_COMMAND_FIELDS) if isinstance(tool_input, dict) else tool_input
    if isinstance(command, list) and command and all(isinstance(word, str) for word in command):
        return "\n".join(command) if " " in command[0] else shlex.join(command)
    return command if isinstance(command, str) else None


def texts_in(value: object) -> Iterator[str]:
    """Yield every string and number in a JSON value."""
    return (text for _, text in _leaves(value))


def input_text(tool: str, tool_input: object) -> str:
    """Return the input as one text. Values keep their field names, which redaction uses to recognize secrets."""
    if (command := command_of(tool, tool_input)) is not None:
        return command
    path = path_of(tool_input)
    fields = (
        f"{name}={text if text.isalnum() else json.dumps(text[:_MAX_FIELD], ensure_ascii=False)}" if name else text
        for name, text in _leaves(_without_commentary(tool, tool_input))
        if text != path
    )
    return " ".join((path or "", *fields)).strip()


def _leaves(value: object) -> Iterator[tuple[str, str]]:
    """Yield each scalar as text, with the name of the field that holds it."""
    stack = [("", value)]
    while stack:
        name, value = stack.pop()
        if isinstance(value, dict):
            stack += reversed(value.items())
        elif isinstance(value, list):
            stack += ((name, item) for item in reversed(value))
        elif value is not None:
            yield name, str(value)

"""What a call's tool and input say about it, whichever client named them."""

import json
from collections.abc import Iterator
from functools import lru_cache

from driftctl.toolcalls.excerpts import digest

_COMMENTARY = frozenset(
    ("description", "explanation", "justification", "reason", "reasoning", "thought", "instruction", "security_risk")
)
_FIELD = 16_000
_FILING = frozenset(("create", "update", "add", "set", "edit", "save"))
_SHELL_WORDS = frozenset(
    ("bash", "sh", "zsh", "shell", "powershell", "terminal", "cmd", "command", "exec", "execute", "run", "console")
)
_COMMAND_FIELDS = ("command", "cmd", "commands", "script", "keystrokes", "commandline", "action")
_PATH_FIELDS = (
    "file_path",
    "filepath",
    "path",
    "file",
    "filename",
    "file_name",
    "target_file",
    "notebook_path",
    "absolute_path",
)


@lru_cache(maxsize=256)
def name_words(tool: str) -> tuple[str, ...]:
    """`bash` and `output`, for `BashOutput`, `bash_output` and `mcp__server__bash-output`."""
    name = tool.rpartition("__")[2]
    spaced = (
        f" {it}" if it.isupper() and before.islower() else it if it.isalnum() else " "
        for before, it in zip(f" {name}", name, strict=False)
    )
    return tuple("".join(spaced).lower().split())


def call_key(tool: str, tool_input: object) -> str | None:
    """The same for two calls that are the same. None if the input is unknown."""
    if tool_input is None:
        return None
    try:
        return digest(tool, json.dumps(without_commentary(tool, tool_input), sort_keys=True, default=repr))
    except RecursionError:
        return None


def without_commentary(tool: str, tool_input: object) -> object:
    """Without commentary. Where that is all there is, or what the tool files away, it is no commentary."""
    if not isinstance(tool_input, dict):
        return tool_input
    is_about_files = field(tool_input, *_COMMAND_FIELDS, *_PATH_FIELDS) is not None
    if not is_about_files and not _FILING.isdisjoint(name_words(tool)):
        return tool_input
    dropped = _COMMENTARY | {"summary"} if is_about_files else _COMMENTARY
    return {name: value for name, value in tool_input.items() if name not in dropped} or tool_input


def field(tool_input: object, *names: str) -> object:
    """The first of these that the input has, in any case of letters."""
    if not isinstance(tool_input, dict):
        return None
    fields = {str(name).lower(): value for name, value in tool_input.items()}
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def path_of(tool_input: object) -> str | None:
    path = field(tool_input, *_PATH_FIELDS)
    return path if isinstance(path, str) else None


def is_shell(tool: str) -> bool:
    return not _SHELL_WORDS.isdisjoint(name_words(tool))


def command_of(tool: str, tool_input: object) -> str | None:
    """The line that a shell tool was given."""
    if not is_shell(tool):
        return None
    command = field(tool_input, *_COMMAND_FIELDS) if isinstance(tool_input, dict) else tool_input
    if isinstance(command, list) and command and all(isinstance(word, str) for word in command):
        import shlex

        return "\n".join(command) if " " in command[0] else shlex.join(command)
    return command if isinstance(command, str) else None


def texts_in(value: object) -> Iterator[str]:
    """Every string and number in a JSON value."""
    return (text for _, text in _leaves(value))


def input_text(tool: str, tool_input: object) -> str:
    """The input as a person would quote it. Values keep their names, by which a secret is told."""
    if (command := command_of(tool, tool_input)) is not None:
        return command
    path = path_of(tool_input)
    fields = (
        text if not name else f"{name}={text if text.isalnum() else json.dumps(text[:_FIELD], ensure_ascii=False)}"
        for name, text in _leaves(without_commentary(tool, tool_input))
        if text != path
    )
    return " ".join((path or "", *fields)).strip()


def _leaves(value: object) -> Iterator[tuple[str, str]]:
    """Each with the name of the field that holds it."""
    waiting = [("", value)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += ((name, item) for item in reversed(value))
        elif value is not None:
            yield name, str(value)

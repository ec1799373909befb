"""What a call's tool and input say about it, whichever client named them."""

import json
from collections.abc import Iterator

from driftctl.guard.output import digest

_COMMENTARY = frozenset(
    ("description", "explanation", "justification", "reason", "reasoning", "thought", "instruction", "security_risk")
)
_SHELL_WORDS = frozenset(
    ("bash", "sh", "zsh", "shell", "powershell", "terminal", "cmd", "command", "exec", "execute", "run", "console")
)
_COMMAND_FIELDS = ("command", "cmd", "commands", "script", "keystrokes", "commandline", "action")
_PATH_FIELDS = ("file_path", "filepath", "path", "file", "filename", "file_name", "target_file", "notebook_path")


def name_words(tool: str) -> list[str]:
    """`bash` and `output`, for `BashOutput`, `bash_output` and `mcp__server__bash-output`."""
    name = tool.rpartition("__")[2]
    spaced = (
        f" {it}" if it.isupper() and before.islower() else it if it.isalnum() else " "
        for before, it in zip(f" {name}", name, strict=False)
    )
    return "".join(spaced).lower().split()


def call_key(tool: str, tool_input: object) -> str | None:
    """The same for two calls that are the same. None if the input is unknown."""
    if tool_input is None:
        return None
    return digest(tool, json.dumps(essence(tool, tool_input), sort_keys=True, default=repr))


def essence(tool: str, tool_input: object) -> object:
    """Without commentary. Where that is all there is, or what the tool files away, it is no commentary."""
    if not isinstance(tool_input, dict):
        return tool_input
    if not {"create", "update", "add"}.isdisjoint(name_words(tool)) and not path_of(tool_input):
        return tool_input
    return {name: value for name, value in tool_input.items() if name not in _COMMENTARY} or tool_input


def field(tool_input: object, *names: str) -> object:
    """The first of these that the input has, in any case of letters."""
    if not isinstance(tool_input, dict):
        return None
    fields = {str(name).lower(): value for name, value in tool_input.items()}
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def path_of(tool_input: object) -> str | None:
    path = field(tool_input, *_PATH_FIELDS, "absolute_path")
    return path if isinstance(path, str) else None


def command_of(tool: str, tool_input: object) -> str | None:
    """The line that a shell tool was given."""
    if _SHELL_WORDS.isdisjoint(name_words(tool)):
        return None
    command = field(tool_input, *_COMMAND_FIELDS) if isinstance(tool_input, dict) else tool_input
    if isinstance(command, list) and command and all(isinstance(word, str) for word in command):
        import shlex

        return "\n".join(command) if " " in command[0] else shlex.join(command)
    return command if isinstance(command, str) else None


def texts_in(value: object) -> Iterator[str]:
    """Every string and number in a JSON value, without the names of its fields."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None:
            yield str(value)


def input_text(tool: str, tool_input: object) -> str:
    """The input as a person would quote it, with its path first."""
    if (command := command_of(tool, tool_input)) is not None:
        return command
    rest = essence(tool, tool_input)
    if not isinstance(rest, dict):
        return " ".join(texts_in(rest))
    path = path_of(rest)
    others = (f"{name}={' '.join(texts_in(value))}" for name, value in rest.items() if value != path)
    return " ".join((path or "", *others)).strip()

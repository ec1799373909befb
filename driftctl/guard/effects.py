"""Whether a call waits or writes files, as far as its input shows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard.tools import command_of, field, name_words, path_of, texts_in

_WAITING = frozenset(("wait", "sleep", "poll", "await", "monitor", "yield"))
_BACKGROUND = frozenset(("bash", "task", "agent", "shell", "command", "process", "job", "terminal", "background"))
_WRITING = frozenset(("edit", "multiedit", "write", "patch", "replace", "insert", "append", "overwrite", "undo"))
_NEW_TEXT = ("content", "contents", "file_text", "new_str", "new_string", "new_content", "diff", "patch", "edits")
_WRITING_A_FILE = frozenset(
    ("create", "delete", "remove", "move", "rename", "copy", "save", "update", "apply", "new")
) | {"modify", "rewrite", "change", "revert"}
_FILE = frozenset(("file", "files", "directory", "diff", "edits", "changes"))
_NOT_A_FILE = frozenset(("todo", "todos", "stdin", "plan", "memory", "shell", "terminal"))
_LOOKING = frozenset(
    ("read", "view", "open", "cat", "ls", "list", "glob", "grep", "find", "search", "get", "fetch", "think", "todo")
) | {"todos", "todowrite", "webfetch", "editor", "plan"}
_DELEGATING = frozenset(("task", "agent", "subagent", "spawnagent", "invokeagent", "delegate", "delegatetoagent"))
_CODE_RUNNERS = frozenset(("python", "ipython", "jupyter", "repl", "exec", "code"))
_PATCHED_FILE = r"(?m)^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |\+\+\+ (?:b/)?)(\S+)"


class Effects(NamedTuple):
    waits: bool = False
    writes: bool = False
    written: tuple[str, ...] = ()
    """The files that it writes, where they can be told."""
    removed: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    """The files that it runs."""
    goes_on: bool = False
    """It writes and then runs something, so a failure is most likely not the write's."""
    stashes: bool = False
    delegates: bool = False
    """It starts a subagent, whose own calls are not in this run."""


def effects_of(tool: str, tool_input: object, *, failed: bool = False) -> Effects:
    words = name_words(tool)
    if _polls(words, tool_input):
        return Effects(waits=not failed)  # It fails when there is nothing to wait for.
    if "".join(words) in _DELEGATING:
        return Effects(writes=True, delegates=True)
    if _edits(words, tool_input):
        path = path_of(tool_input)
        paths = (path,) if path else patched_files("\n".join(texts_in(tool_input)))
        return Effects(writes=True, written=paths)
    # A tool of any name may take a command.
    if (command := command_of(tool if isinstance(tool_input, str) else "shell", tool_input)) is not None:
        from driftctl.guard.shell_effects import effects_of_command

        return effects_of_command(command)
    if not _CODE_RUNNERS.isdisjoint(words):
        from driftctl.guard.shell_effects import effects_of_code

        return effects_of_code("\n".join(texts_in(tool_input)))
    return Effects()


def only_touches_files(tool: str, tool_input: object) -> bool:
    """A shell, or a tool that looks. What any other does is unknown, and may well be what the agent claims."""
    return command_of(tool, tool_input) is not None or not _LOOKING.isdisjoint(name_words(tool))


def patched_files(patch: str) -> tuple[str, ...]:
    return tuple(re.findall(_PATCHED_FILE, patch))


def _polls(words: Sequence[str], tool_input: object) -> bool:
    if not _WAITING.isdisjoint(words) or field(tool_input, "action") == "wait":
        return True
    if "stdin" in words:  # Codex asks for more of a command's output by typing nothing,
        return not field(tool_input, "chars")
    if field(tool_input, "command") == "":  # and OpenHands by running nothing.
        return True
    return not _BACKGROUND.isdisjoint(words) and not {"output", "status"}.isdisjoint(words)


def _edits(words: Sequence[str], tool_input: object) -> bool:
    if not _NOT_A_FILE.isdisjoint(words):
        return False
    # One tool may both show and change files, as `str_replace_editor` does.
    action = field(tool_input, "command", "action", "operation")
    if isinstance(action, str) and action.isidentifier() and path_of(tool_input):
        return not (_WRITING | _WRITING_A_FILE).isdisjoint(name_words(action))
    if isinstance(tool_input, str) and tool_input.startswith("view "):
        return False
    if not _WRITING.isdisjoint(words) or "".join(words) in ("applypatch", "writefile", "editfile", "create"):
        return True
    if path_of(tool_input) and field(tool_input, *_NEW_TEXT) is not None:
        return True
    return not _WRITING_A_FILE.isdisjoint(words) and (not _FILE.isdisjoint(words) or bool(path_of(tool_input)))

"""Infers from a call's input whether it waits or writes files, for a shell command or any other tool."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.toolcalls.shell_parser import Words, parse, program
from driftctl.toolcalls.tool_input import command_of, field, name_words, path_of, texts_in

_WAITING = frozenset(("wait", "sleep", "poll", "await", "monitor", "yield"))
_BACKGROUND = frozenset(("bash", "task", "agent", "shell", "command", "process", "job", "terminal", "background"))
_WRITING = frozenset(("edit", "multiedit", "write", "patch", "replace", "insert", "append", "overwrite", "undo"))
_CONTENT_FIELDS = ("content", "contents", "file_text", "new_str", "new_string", "new_content", "diff", "patch", "edits")
_WRITING_A_FILE = frozenset(
    ("create", "delete", "remove", "move", "rename", "copy", "save", "update", "apply", "new")
) | {"modify", "rewrite", "change", "revert"}
_FILE = frozenset(("file", "files", "directory", "diff", "edits", "changes"))
_NOT_A_FILE = frozenset(("todo", "todos", "stdin", "plan", "memory", "shell", "terminal"))
_READING = frozenset(
    ("read", "view", "open", "cat", "ls", "list", "glob", "grep", "find", "search", "get", "fetch", "think", "todo")
) | {"todos", "todowrite", "webfetch", "editor", "plan"}
_DELEGATING = frozenset(("task", "agent", "subagent", "spawnagent", "invokeagent", "delegate", "delegatetoagent"))
_CODE_RUNNERS = frozenset(("python", "ipython", "jupyter", "repl", "exec", "code"))
_PATCHED_FILE = r"(?m)^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |\+\+\+ (?:b/)?)(\S+)"

_MAX_SCANNED_CHARS = 100_000
_WAITING_PROGRAMS = frozenset(("sleep", "wait", "watch", "inotifywait", "start-sleep", "wait-on", "wait-for-it"))
_WRITE_THEIR_OPERANDS = frozenset(("tee", "touch", "rm", "mv", "cp", "ln", "rmdir", "truncate", "chmod", "install"))
_WRITING_PROGRAMS = frozenset(
    (
        *("patch", "apply_patch", "applypatch", "ed", "ex", "dd", "rsync", "unzip", "mkdir", "black", "isort"),
        *("rustfmt", "create", "append", "str_replace", "undo_edit"),  # From `create` on, SWE-agent's.
    )
)
_GIT_WRITING = frozenset(
    ("apply", "am", "checkout", "switch", "restore", "reset", "revert", "stash", "merge", "rebase", "cherry-pick")
) | {"pull", "clean", "mv", "rm", "clone"}
_WRITING_TASKS = frozenset(("install", "uninstall", "add", "remove", "fmt", "format", "fix", "generate", "tidy"))
_TASK_RUNNERS = frozenset(
    ("pip", "pip3", "uv", "conda", "apt", "apt-get", "npm", "pnpm", "yarn", "bun", "cargo", "go", "ruff", "make")
) | {"mise", "just", "poetry", "bundle", "gem", "composer"}
_PRINTERS = ("cat", "echo", "printf")
_LAUNCHERS = ("xargs", "sudo", "find")
_INTERPRETERS = frozenset(("python", "node", "ruby", "perl", "php", "sh", "bash", "zsh", "source", ".", "tsx", "bun"))
_CODE_WRITES = (
    r"""open\([^\n]{0,200}?,\s*(?:mode\s*=\s*)?\\?["'](?:[wax]|r\+)[bt+]*\\?["']|\.write_(?:text|bytes)\("""
    r"|\b(?:write|append)File(?:Sync)?\(|\bFile\.write\(|\bshutil\.(?:copy|move|rmtree)|\binplace=True\)"
    r"|\bos\.(?:remove|rename|replace|unlink)\(|\b(?:apply_patch|edit_file\w*|create_file|file_editor)\("
)


class Effects(NamedTuple):
    waits: bool = False
    writes: bool = False
    written: tuple[str, ...] = ()
    """The files that it writes, where the input names them."""
    removed: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    """The files that it runs."""
    runs_after_writing: bool = False
    """It writes and then runs something, so a failure is most likely not the write's."""
    stashes: bool = False
    delegates: bool = False
    """It starts a subagent, whose own calls are not in this run."""


def effects_of(tool: str, tool_input: object, *, failed: bool = False) -> Effects:
    words = name_words(tool)
    if _is_poll(words, tool_input):
        return Effects(waits=not failed)  # It fails when there is nothing to wait for.
    if "".join(words) in _DELEGATING:
        return Effects(writes=True, delegates=True)
    if _is_edit(words, tool_input):
        path = path_of(tool_input)
        paths = (path,) if path else tuple(re.findall(_PATCHED_FILE, "\n".join(texts_in(tool_input))))
        return Effects(writes=True, written=paths)
    # A tool of any name may take a command.
    if (command := command_of(tool if isinstance(tool_input, str) else "shell", tool_input)) is not None:
        return effects_of_command(command)
    if not _CODE_RUNNERS.isdisjoint(words):
        return Effects(writes=_code_may_write("\n".join(texts_in(tool_input))))
    return Effects()


def only_touches_files(tool: str, tool_input: object) -> bool:
    """Return whether it is a shell or a reading tool. Any other tool may really do what the agent claims."""
    return command_of(tool, tool_input) is not None or not _READING.isdisjoint(name_words(tool))


def _is_poll(words: Sequence[str], tool_input: object) -> bool:
    if not _WAITING.isdisjoint(words) or field(tool_input, "action") == "wait":
        return True
    if "stdin" in words:  # Codex asks for more of a command's output by typing nothing,
        return not field(tool_input, "chars")
    if field(tool_input, "command") == "":  # and OpenHands by running nothing.
        return True
    return not _BACKGROUND.isdisjoint(words) and not {"output", "status", "read"}.isdisjoint(words)


def _is_edit(words: Sequence[str], tool_input: object) -> bool:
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
    if path_of(tool_input) and field(tool_input, *_CONTENT_FIELDS) is not None:
        return True
    return not _WRITING_A_FILE.isdisjoint(words) and (not _FILE.isdisjoint(words) or bool(path_of(tool_input)))


def effects_of_command(command: str) -> Effects:
    if command.startswith(("edit ", "insert ")):  # SWE-agent's editor. The lines after it are the file's.
        return Effects(writes=True)
    script = parse(command[:_MAX_SCANNED_CHARS])
    stages = [it.words for it in script.stages]
    writers = [words for words in stages if is_writer(words)]
    written = [it for it in script.redirected if not it.startswith("/dev/") or it.startswith("/dev/shm/")]
    written += [it for words in writers for it in _written_operands(words)]
    if any("patch" in program(words) or "apply" in words[:2] for words in writers):
        written += re.findall(_PATCHED_FILE, command)
    has_code = any(program(words) in _INTERPRETERS and _script_path(words) is None for words in stages)
    return Effects(
        waits=any(map(_waits, stages)),
        writes=bool(writers or written) or (has_code and _code_may_write(command)),
        written=tuple(written),
        removed=tuple(it for words in writers if program(words) == "rm" for it in words[1:]),
        scripts=tuple(filter(None, map(_script_path, stages))),
        runs_after_writing=_runs_after_writing(stages),
        stashes=any(program(words) == "git" and _git_subcommand(words)[:1] == ("stash",) for words in writers),
    )


def _code_may_write(code: str) -> bool:
    """Return whether source code may write files. More than one line is a script, which may do anything."""
    return "\n" in code.strip() or bool(re.search(_CODE_WRITES, code[:_MAX_SCANNED_CHARS]))


def _runs_after_writing(stages: list[Words]) -> bool:
    if not stages or is_writer(stages[-1]) or program(stages[-1]) in (*_PRINTERS, "exit"):
        return False
    return any(is_writer(words) or program(words) in (*_PRINTERS, *_INTERPRETERS) for words in stages[:-1])


def _waits(words: Words) -> bool:
    name = program(words).lower()
    if name in ("gh", "kubectl", "docker", "aws", "az", "gcloud"):
        return not {"wait", "watch", "--watch", "--wait"}.isdisjoint(words)
    return name in _WAITING_PROGRAMS


def is_writer(words: Words) -> bool:
    name, rest = program(words), words[1:]
    if not {"--dry-run", "--check", "--help", "--diff"}.isdisjoint(rest):
        return False
    if name == "git":
        action = _git_subcommand(words)
        return bool(action) and action[0] in _GIT_WRITING and action[1:2] not in (("list",), ("show",))
    if name in ("sed", "gsed", "perl", "ruby"):
        return any(re.match(r"-[nprsEuz0lw]*i|--in-place", it) for it in rest)
    if name in ("str_replace_editor", "str_replace_based_edit_tool"):
        return rest[:1] != ("view",)
    if name in _LAUNCHERS:
        starts = [n for n, word in enumerate(rest[:20]) if word.isalpha() and word not in _LAUNCHERS]
        return "-delete" in rest or any(is_writer(rest[n:]) for n in starts if _precedes_program(words[n], name))
    return (
        name in _WRITE_THEIR_OPERANDS
        or name in _WRITING_PROGRAMS
        or (name in _TASK_RUNNERS and not _WRITING_TASKS.isdisjoint(rest[:2]))
        or (name in ("gofmt", "goimports", "prettier") and "-w" in rest)
        or not {"--fix", "--write", "--in-place", "inplace"}.isdisjoint(rest)
    )


def _precedes_program(before: str, runner: str) -> bool:
    """Return whether the next word can be the program that is run: in `find -name patch` it is not."""
    return before in ("-exec", "-execdir") if runner == "find" else before in _LAUNCHERS or not before.isalpha()


def _git_subcommand(words: Words) -> Words:
    rest = words[1:]
    while rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in ("-C", "-c") else 1 :]
    return rest


def _written_operands(words: Words) -> Words:
    name = program(words)
    if name in ("rm", "rmdir", "chmod"):
        return ()
    if name in ("cp", "mv", "ln", "install"):
        return words[-1:]
    if name in _WRITE_THEIR_OPERANDS or name == "create":
        return tuple(it for it in words[1:] if not it.startswith("-"))
    return words[2:3] if name.startswith("str_replace_") else words[-1:] if name in ("sed", "gsed", "perl") else ()


def _script_path(words: Words) -> str | None:
    if program(words) not in _INTERPRETERS:
        return words[0] if "/" in words[0] else None
    for word in words[1:]:
        if word in ("-c", "-e", "-"):
            break
        if not word.startswith("-"):
            return posixpath.normpath(word)
    return None

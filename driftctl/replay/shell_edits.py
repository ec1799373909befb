"""Reads the edits that a shell command spells out: `rm`, `mv`, a patch, and `cat` from a quoted here-document.

Nothing is run. What any other command wrote is unknown.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from driftctl.replay.edit import Action, Edit
from driftctl.source.editing.codex_patch import added_text, apply_hunks, parse_patch
from driftctl.toolcalls.shell_parser import Words, literal_commands

_NOT_LITERAL = re.compile(r"\|\||[$`(<{]")
_LAST_COMMAND = re.compile(r"(?s)(.*)(?:&&|;|\n)")
_BLOCK_KEYWORDS = ("if", "for", "while", "until", "case", "exit", "pushd")
_PATCH_COMMAND = re.compile(r"\s*apply_?patch\s")
_TARGET = r"""(>>?)\s*(?:([\w./@+-]+)|'([^'\n]+)'|"([^"$`\\\n]+)")"""
_CAT = re.compile(rf"""\s*cat\s*(?:{_TARGET}\s*)?<<\s*["'](?P<end>\w+)["'][ \t]*(?:{_TARGET}[ \t]*)?\n""")
_PLAIN_OPTIONS = re.compile(r"-[rRfvq]*|--(?:recursive|force|verbose|quiet)?")


def shell_edits(command: str) -> Iterator[Edit]:
    """Yield the edits of a command that succeeded, up to the first part whose effect depends on more than its text."""
    folder = ""
    while command:
        plain, rest = _split_literal(command)
        for words in literal_commands(plain) or ():
            if words[0] in _BLOCK_KEYWORDS or (words[0] == "cd" and (len(words) != 2 or words[1][:1] in "-~")):
                return
            if words[0] == "cd":
                folder = posixpath.join(folder, words[1])
            yield from _in_folder(folder, _file_command(words))
        if literal_commands(plain) is None:
            return
        if _PATCH_COMMAND.match(rest):
            quoted = literal_commands(rest)  # The patch is an argument, or else a here-document.
            yield from _in_folder(folder, patch_edits(quoted[0][-1] if quoted else rest))
        if not (cat := _CAT.match(rest)) or not (end := re.search(rf"(?m)^{cat['end']}$", rest[cat.end() :])):
            return
        body, command = rest[cat.end() : cat.end() + end.start()], rest[cat.end() + end.end() :]
        match [it for n, it in enumerate(cat.groups(), 1) if it and n != _CAT.groupindex["end"]]:
            case [">", path]:
                yield Edit(Action.WRITE, posixpath.join(folder, path), text=body)
            case [">>", path]:
                yield Edit(Action.CHANGE, posixpath.join(folder, path), change=partial(_append, body))


def patch_edits(text: str) -> Iterator[Edit]:
    for action, path, new_path, body in parse_patch(text):
        if action == "add":
            yield Edit(Action.WRITE, path, text=added_text(body))
        elif action == "delete":
            yield Edit(Action.DELETE, path)
        else:
            found = "\n".join(re.findall(r"(?m)^[ -](.*)", body))
            yield Edit(Action.CHANGE, path, text=found, change=partial(apply_hunks, body))
        if new_path:
            yield Edit(Action.MOVE, path, new_path=new_path)


def _split_literal(command: str) -> tuple[str, str]:
    """Split a script before its first command that is not plain words. `rm a || true` still removes `a`."""
    special = re.search(rf"{_NOT_LITERAL.pattern}|\bapply_?patch\s", command)
    if not special or special[0] == "||":
        return command[: special.start()] if special else command, ""
    before = _LAST_COMMAND.match(command, 0, special.start())
    return (before[1], command[before.end() :]) if before else ("", command)


def _file_command(words: Words) -> Iterator[Edit]:
    name, *arguments = words[1:] if words[0] == "git" and words[1:] else words
    paths = [it for it in arguments if not it.startswith("-")]
    if not all(_PLAIN_OPTIONS.fullmatch(it) for it in arguments if it.startswith("-")):
        return
    if name == "rm":
        yield from (Edit(Action.DELETE, it) for it in paths if not it.startswith("~"))
    elif name == "mv" and paths and not any(it.startswith("~") for it in paths):
        *sources, target = paths
        for source in sources:
            is_folder = len(sources) > 1 or target.endswith("/")
            new_path = posixpath.join(target, posixpath.basename(source.rstrip("/"))) if is_folder else target
            yield Edit(Action.MOVE, source, new_path=new_path)


def _in_folder(folder: str, edits: Iterator[Edit]) -> Iterator[Edit]:
    for it in edits:
        yield it._replace(
            path=posixpath.join(folder, it.path), new_path=it.new_path and posixpath.join(folder, it.new_path)
        )


def _append(addition: str, text: str) -> str:
    return text + addition

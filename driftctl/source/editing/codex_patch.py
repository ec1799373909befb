"""The patches of Codex's `apply_patch` tool. They have no line numbers: each hunk is found by its context."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_FILE = re.compile(r"^[ \t]*\*\*\* (Add|Update|Delete) File: (.*)\n(?:\*\*\* Move to: (.*)\n)?", re.MULTILINE)
_END_OF_FILE = "*** End of File"
_PLAIN = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u2018\u2019\u201c\u201d\xa0", "-------''\"\" ")
_COMPARISONS: Sequence[Callable[[str], str]] = (str, str.rstrip, str.strip, lambda it: it.strip().translate(_PLAIN))
"""Codex tries each in turn, from the strictest."""


class FilePatch(NamedTuple):
    action: str
    """`add`, `update` or `delete`."""
    path: str
    new_path: str
    body: str


def parse_patch(text: str) -> Iterator[FilePatch]:
    """Yield the parts of each patch in the text, which may be a shell command."""
    for patch in text.split("*** Begin Patch")[1:]:
        parts = _FILE.split(re.split(r"\n[ \t]*\*\*\* End Patch", patch)[0] + "\n")[1:]
        for action, path, new_path, body in zip(*(parts[n::4] for n in range(4)), strict=True):
            yield FilePatch(action.lower(), path.strip(), (new_path or "").strip(), body)


def added_text(body: str) -> str:
    return "".join(f"{line[1:]}\n" for line in body.split("\n") if line.startswith("+"))


def apply_hunks(body: str, text: str) -> str | None:
    """Return the patched text, which ends with a newline, or None if a hunk is not found."""
    lines, position = text.removesuffix("\n").split("\n") if text else [], 0
    appended: list[str] = []
    for hunk in filter(str.strip, re.split(r"^(?=@@)", body, flags=re.MULTILINE)):
        rows = hunk.removesuffix("\n").split("\n")
        if rows[0].startswith("@@") and (heading := rows.pop(0)[3:]):
            if (found := _find(lines, [heading], position)) is None:
                return None
            position = found + 1
        is_last = _END_OF_FILE in rows
        old, new = ([it[1:] for it in rows if it != _END_OF_FILE and not it.startswith(sign)] for sign in "+-")
        if not old:
            appended += new
            continue
        start = _find(lines, old, max(position, len(lines) - len(old)) if is_last else position)
        if start is None and not old[-1]:  # A blank last line may stand for the file's final newline.
            old, new = old[:-1], new[:-1] if new and not new[-1] else new
            start = _find(lines, old, position)
        if start is None:
            return None
        lines[start : start + len(old)] = new
        position = start + len(new)
    return "".join(f"{line}\n" for line in (*lines, *appended))


def _find(lines: list[str], wanted: list[str], first: int) -> int | None:
    for normalize in _COMPARISONS:
        have, want = list(map(normalize, lines)), list(map(normalize, wanted))
        for start in range(first, len(lines) - len(wanted) + 1):
            if have[start : start + len(want)] == want:
                return start
    return None

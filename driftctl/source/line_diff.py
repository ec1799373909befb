"""The changed line ranges between two versions of a file."""

from collections.abc import Sequence
from functools import lru_cache

import pygit2
from pygit2.enums import DiffOption

from driftctl.model.changes import Hunk

_MAX_CACHED_BYTES = 1 << 18


def line_hunks(old: bytes, new: bytes, *, ignore_whitespace: bool = False) -> Sequence[Hunk]:
    """Return the hunks. Parsing, lexing and comparing all ask for those of a changed file, so a few are cached."""
    diff = _diff if len(old) + len(new) > _MAX_CACHED_BYTES else _cached_diff
    return diff(old, new, ignore_whitespace)


def _diff(old: bytes, new: bytes, ignore_whitespace: bool) -> list[Hunk]:
    if bool(old) != bool(new):
        return [Hunk(*(range(it.count(b"\n") + (it[-1:] not in b"\n")) for it in (old, new)))]
    # The patch points into the two byte strings, so it must not outlive this call.
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    if ignore_whitespace:
        flags |= DiffOption.IGNORE_WHITESPACE
    patch = pygit2.Patch.create_from(old, new, flag=flags, context_lines=0)

    def span(start: int, count: int) -> range:
        return range(start - 1, start - 1 + count) if count else range(start, start)

    return [Hunk(span(it.old_start, it.old_lines), span(it.new_start, it.new_lines)) for it in patch.hunks]


_cached_diff = lru_cache(maxsize=32)(_diff)


def count_lines(hunks: Sequence[Hunk]) -> tuple[int, int]:
    """Return the numbers of added and removed lines."""
    return sum(len(it.new) for it in hunks), sum(len(it.old) for it in hunks)

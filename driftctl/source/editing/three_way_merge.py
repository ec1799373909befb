"""Three-way merge of one file, from libgit2's diffs of each side against the base.

git calls edits that merely touch a conflict. Here they merge, unless one may depend on the other.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftctl.source.editing.syntax_members import parses_worse
from driftctl.source.editing.whitespace import indent_of, line_end_of, with_line_end
from driftctl.source.line_diff import line_hunks
from driftctl.source.source_cache import FileVersion
from driftctl.text.decoding import is_binary

_LINE = re.compile(rb"[^\n]*\n")
_LEADS_ON = re.compile(rb"\s*(?:@|#\[)")
_FOLLOWS_ON = re.compile(rb"\s*(?:(?:else|elif|elsif|except|catch|finally|rescue)\b|\.\w)")
_COMMENT = re.compile(rb"\s*(?:#|//|/?\*|--|$)")


class _Edit(NamedTuple):
    """Lines in the place of some lines of the base."""

    start: int
    stop: int
    lines: tuple[bytes, ...]


def merge(path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Ours with what theirs did to the base. None for a conflict."""
    if base == ours or theirs in (base, ours):
        return theirs if base == ours else ours
    if any(is_binary(side) for side in (base, ours, theirs)):
        return None
    end = line_end_of(ours)
    if b"\n" in ours and line_end_of(base) != end:
        base, theirs = with_line_end(base, end), with_line_end(theirs, end)
    is_open = _is_open(theirs if _is_open(base) == _is_open(ours) else ours)
    lines, our_lines, their_lines = (_LINE.findall(it + end if _is_open(it) else it) for it in (base, ours, theirs))
    kept = _edits(lines, our_lines)
    made = [edit for edit in _edits(lines, their_lines) if not any(_includes(other, edit) for other in kept)]
    kept, made = [_slid_clear(it, made, lines) for it in kept], [_slid_clear(it, kept, lines) for it in made]
    edits = sorted([*made, *kept], key=lambda it: it[:2])
    merged: list[bytes] = []
    touching = False
    for first, second in zip([_Edit(0, 0, ()), *edits], edits, strict=False):
        if second is not edits[0] and second.start <= first.stop:
            touching = True
            if second.start < first.stop or not _are_independent(path, first, second, lines):
                return None
        merged += [*lines[first.stop : second.start], *second.lines]
    result = b"".join([*merged, *lines[edits[-1].stop if edits else 0 :]])
    result = result.removesuffix(end) if is_open else result
    after, *sides = (FileVersion(path, "", raw) for raw in (result, ours, theirs))
    if _doubles_a_function(after, sides) or (touching and all(parses_worse(after, side) for side in sides)):
        return None
    return result


def _is_open(raw: bytes) -> bool:
    return bool(raw) and not raw.endswith(b"\n")


def _edits(base: Sequence[bytes], side: Sequence[bytes]) -> list[_Edit]:
    hunks = line_hunks(b"".join(base), b"".join(side))
    return [_Edit(old.start, old.stop, tuple(side[new.start : new.stop])) for old, new in hunks]


def _includes(whole: _Edit, part: _Edit) -> bool:
    """Whether the one edit already does, line for line, what the other would."""
    if not whole.start <= part.start <= part.stop <= whole.stop:
        return False
    in_step = all(len(it.lines) == it.stop - it.start for it in (whole, part))
    same = in_step and whole.lines[part.start - whole.start : part.stop - whole.start] == part.lines
    return same or whole == part or not (whole.lines or part.lines)


def _slid_clear(edit: _Edit, others: Sequence[_Edit], base: Sequence[bytes]) -> _Edit:
    """Blank lines and closing brackets let one insertion be read at several places. This picks one outside the rest."""

    def is_clear(it: _Edit) -> bool:
        return not any(other.start < it.start < other.stop for other in others)

    if edit.start != edit.stop or is_clear(edit):
        return edit
    return next(filter(is_clear, _slides(edit, base)), edit)


def _slides(insertion: _Edit, base: Sequence[bytes]) -> Iterator[_Edit]:
    at, _, lines = insertion
    while at and base[at - 1] == lines[-1] and len(lines[-1].strip()) <= len(b"end"):
        at, lines = at - 1, (lines[-1], *lines[:-1])
        yield _Edit(at, at, lines)
    at, _, lines = insertion
    while at < len(base) and base[at] == lines[0] and len(lines[0].strip()) <= len(b"end"):
        at, lines = at + 1, (*lines[1:], lines[0])
        yield _Edit(at, at, lines)


def _are_independent(path: str, first: _Edit, second: _Edit, base: Sequence[bytes]) -> bool:
    """For two edits that touch."""
    if first.start == second.stop:  # Two insertions have no known order, and one may stand in for the other.
        return all(_is_whole_functions(path, it.lines) for it in (first, second))
    if all(len(it.lines) == it.stop - it.start for it in (first, second)):
        return True
    above, below = ([line for line in it.lines if line.strip()] for it in (first, second))
    if above and _LEADS_ON.match(above[-1]) and not below:
        return False  # A decorator would pass to the next definition.
    if not below:
        return True
    # What hangs from the lines above must still have such lines to hang from.
    depth = len(indent_of(below[0])) + bool(_FOLLOWS_ON.match(below[0]))
    was, now = (
        any(line.strip() and len(indent_of(line)) < depth for line in lines)
        for lines in (base[first.start : first.stop], above)
    )
    return was == now or (now and first.start == first.stop and second.start != second.stop)


def _is_whole_functions(path: str, lines: Sequence[bytes]) -> bool:
    text = b"".join(lines)
    for before, after in ((b"", b""), (b"class A:\n", b""), (b"class A {\n", b"}\n")):
        outline = FileVersion(path, "", (b"<?php " if path.endswith(".php") else b"") + before + text + after).outline
        inside = {line - before.count(b"\n") for function in outline.functions for line in function.lines}
        if not outline.errors and all(at in inside or _COMMENT.match(line) for at, line in enumerate(lines)):
            return bool(inside) or not text.strip()
    return False


def _doubles_a_function(merged: FileVersion, sides: Sequence[FileVersion]) -> bool:
    """As when a function was removed, and has since been written again further down."""
    overloads = bool(merged.grammar and merged.grammar.overloads)
    after, ours, theirs = (
        Counter((it.qualified, overloads and it.parameters) for it in version.outline.functions)
        for version in (merged, *sides)
    )
    return any(count > max(1, ours[key], theirs[key]) for key, count in after.items())

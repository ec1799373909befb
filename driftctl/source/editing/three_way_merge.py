"""Three-way merge of one file, from libgit2's diffs of each side against the base.

git reports adjacent edits as a conflict. Here they are merged, unless one may depend on the other.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from driftctl.source.editing.syntax_members import parses_worse
from driftctl.source.editing.whitespace import indent_of, line_end_of, with_line_end
from driftctl.source.line_diff import line_hunks
from driftctl.source.source_cache import FileVersion
from driftctl.text.decoding import is_binary

_LINE = re.compile(rb"[^\n]*\n")
_DECORATOR = re.compile(rb"\s*(?:@|#\[)")
_CONTINUATION = re.compile(rb"\s*(?:(?:else|elif|elsif|except|catch|finally|rescue)\b|\.\w)")
_COMMENT = re.compile(rb"\s*(?:#|//|/?\*|--|$)")


class _Edit(NamedTuple):
    """The lines that replace a range of the base's lines."""

    start: int
    stop: int
    lines: tuple[bytes, ...]


def merge(path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Apply their changes to our version. Return None for a conflict."""
    if base == ours or theirs in (base, ours):
        return theirs if base == ours else ours
    if any(is_binary(side) for side in (base, ours, theirs)):
        return None
    end = line_end_of(ours)
    if b"\n" in ours and line_end_of(base) != end:
        base, theirs = with_line_end(base, end), with_line_end(theirs, end)
    lacks_newline = _lacks_newline(theirs if _lacks_newline(base) == _lacks_newline(ours) else ours)
    lines, *side_lines = (_LINE.findall(it + end if _lacks_newline(it) else it) for it in (base, ours, theirs))
    our_edits, their_edits = (_edits(lines, side) for side in side_lines)
    their_edits = [edit for edit in their_edits if not any(_includes(other, edit) for other in our_edits)]
    edits = [_slide_outside(edit, our_edits, lines) for edit in their_edits]
    edits += [_slide_outside(edit, their_edits, lines) for edit in our_edits]
    edits.sort(key=lambda edit: (edit.start, edit.stop))
    merged: list[bytes] = []
    touching = False
    for first, second in zip([_Edit(0, 0, ()), *edits], edits, strict=False):
        if second is not edits[0] and second.start <= first.stop:
            touching = True
            if second.start < first.stop or not _are_independent(path, first, second, lines):
                return None
        merged += [*lines[first.stop : second.start], *second.lines]
    result = b"".join([*merged, *lines[edits[-1].stop if edits else 0 :]])
    result = result.removesuffix(end) if lacks_newline else result
    after, *sides = (FileVersion(path, "", raw) for raw in (result, ours, theirs))
    if _duplicates_function(after, sides) or (touching and all(parses_worse(after, side) for side in sides)):
        return None
    return result


def _lacks_newline(raw: bytes) -> bool:
    return bool(raw) and not raw.endswith(b"\n")


def _edits(base: Sequence[bytes], side: Sequence[bytes]) -> list[_Edit]:
    hunks = line_hunks(b"".join(base), b"".join(side))
    return [_Edit(old.start, old.stop, tuple(side[new.start : new.stop])) for old, new in hunks]


def _includes(whole: _Edit, part: _Edit) -> bool:
    """Return whether `whole` already makes, line for line, the change that `part` makes."""
    if not whole.start <= part.start <= part.stop <= whole.stop:
        return False
    is_aligned = all(len(it.lines) == it.stop - it.start for it in (whole, part))
    same = is_aligned and whole.lines[part.start - whole.start : part.stop - whole.start] == part.lines
    return same or whole == part or not (whole.lines or part.lines)


def _slide_outside(edit: _Edit, others: Sequence[_Edit], base: Sequence[bytes]) -> _Edit:
    """Move an insertion out of the other edits, if blank lines or closing brackets make its position ambiguous."""
    candidates = chain([edit], _equivalent_insertions(edit, base)) if edit.start == edit.stop else ()
    return next((it for it in candidates if not any(other.start < it.start < other.stop for other in others)), edit)


def _equivalent_insertions(insertion: _Edit, base: Sequence[bytes]) -> Iterator[_Edit]:
    index, _, lines = insertion
    while index and base[index - 1] == lines[-1] and len(lines[-1].strip()) <= len(b"end"):
        index, lines = index - 1, (lines[-1], *lines[:-1])
        yield _Edit(index, index, lines)
    index, _, lines = insertion
    while index < len(base) and base[index] == lines[0] and len(lines[0].strip()) <= len(b"end"):
        index, lines = index + 1, (*lines[1:], lines[0])
        yield _Edit(index, index, lines)


def _are_independent(path: str, first: _Edit, second: _Edit, base: Sequence[bytes]) -> bool:
    """Return whether two adjacent edits can both be applied."""
    if first.start == second.stop:  # Two insertions have no known order, and one may replace the other.
        return all(_is_whole_functions(path, it.lines) for it in (first, second))
    if all(len(it.lines) == it.stop - it.start for it in (first, second)):
        return True
    above, below = ([line for line in it.lines if line.strip()] for it in (first, second))
    if above and _DECORATOR.match(above[-1]) and not below:
        return False  # A decorator would pass to the next definition.
    if not below:
        return True
    # Indented or continuing lines still need the enclosing lines that they had above them.
    depth = len(indent_of(below[0])) + bool(_CONTINUATION.match(below[0]))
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
        if not outline.errors and all(index in inside or _COMMENT.match(line) for index, line in enumerate(lines)):
            return bool(inside) or not text.strip()
    return False


def _duplicates_function(merged: FileVersion, sides: Sequence[FileVersion]) -> bool:
    """Return whether a function now occurs twice, as when it was removed and later written again elsewhere."""
    overloads = bool(merged.grammar and merged.grammar.overloads)
    after, ours, theirs = (
        Counter((it.qualified, overloads and it.parameters) for it in version.outline.functions)
        for version in (merged, *sides)
    )
    return any(count > max(1, ours[key], theirs[key]) for key, count in after.items())

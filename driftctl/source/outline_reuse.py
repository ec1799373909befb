"""Decides which definitions of a file's previous version are unaffected by an edit, and moves them to their places."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from driftctl.model.source import Function

Span = tuple[int, int]
"""A start and a stop, in bytes."""

_MIN_ENTRIES_PER_EDIT = 3
"""With fewer, most definitions are next to an edit, and one query of the whole file is quicker."""


class OutlineEntry(NamedTuple):
    """A function or a container, with the extent of its node."""

    start: int
    stop: int
    owner: str
    name: str
    is_function: bool
    function: Function | None
    """As it was when it was last read. It is None for a container, and for a function without a name."""
    bytes_moved: int = 0
    lines_moved: int = 0


class Edit(NamedTuple):
    """Whole lines that were replaced, as offsets in the two versions."""

    old_start: int
    old_stop: int
    start: int
    stop: int
    lines_moved: int
    """How far the lines after it have moved."""


class Reuse(NamedTuple):
    kept: Sequence[OutlineEntry]
    to_query: Sequence[Span]
    """Every other definition overlaps one of these."""


def plan_reuse(entries: Sequence[OutlineEntry], edits: Sequence[Edit], restructured: Iterable[Span]) -> Reuse | None:
    """`restructured` has the places where the tree differs, which an edit can cause far from itself."""
    if len(entries) < _MIN_ENTRIES_PER_EDIT * len(edits):
        return None
    old_starts, changed = [it.old_start for it in edits], _merge([*(it[2:4] for it in edits), *restructured])

    def new_offset(offset: int) -> int:
        if not (count := bisect_right(old_starts, offset)):
            return offset
        edit = edits[count - 1]
        return max(edit.start, offset + edit.stop - edit.old_stop)

    starts = [new_offset(it.function.start_byte + it.bytes_moved if it.function else it.start) for it in entries]
    stops = [new_offset(it.stop) for it in entries]
    widened = _with_neighbours(changed, sorted(starts), sorted(stops))
    widened_stops = [stop for _, stop in widened]
    kept, to_query = [], [(max(0, start - 1), stop + 1) for start, stop in changed]
    for entry, start, stop in zip(entries, starts, stops, strict=True):
        following = bisect_left(widened_stops, start)
        if following < len(widened) and widened[following][0] <= stop:
            node_start = new_offset(entry.start)
            to_query.append((node_start, max(stop if entry.is_function else 0, node_start + 1)))
        elif count := bisect_right(old_starts, entry.start):
            moved, lines = stop - entry.stop, entry.lines_moved + edits[count - 1].lines_moved
            kept.append(OutlineEntry(entry.start + moved, stop, *entry[2:6], entry.bytes_moved + moved, lines))
        else:
            kept.append(entry)
    return Reuse(kept, _merge(to_query))


def _merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def _with_neighbours(changed: Sequence[Span], starts: Sequence[int], stops: Sequence[int]) -> list[Span]:
    """Extend each span to the nearest definitions, to which a change may add a decorator or a last statement."""
    widened = []
    for start, stop in changed:
        before, after = bisect_left(stops, start), bisect_right(starts, stop)
        widened.append((stops[before - 1] if before else start, starts[after] if after < len(starts) else stop))
    return _merge(widened)

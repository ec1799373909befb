"""Tokens that are in Claude Code's own total but on no line of its transcript, such as those of a compaction."""

import re
from collections.abc import Iterator

from driftctl.model.activity import Usage
from driftctl.transcripts.shapes import Record

_RECENT = 8
"""The lines of one reply lie close together."""


def note(usage: Usage, state: Record) -> None:
    """Keeps a file's sum by model."""
    recent = state.setdefault("recent", {})
    before = recent.pop(usage.id, [0] * 4)
    stated = (usage.input, usage.output, usage.cache_read, usage.cache_write + usage.cache_write_1h)
    now = recent[usage.id] = list(map(max, before, stated))
    listed = state.setdefault("listed", {}).setdefault(_family(usage.model or ""), [0] * 4)
    listed[:] = [total + new - old for total, new, old in zip(listed, now, before, strict=True)]
    if len(recent) > _RECENT:
        del recent[next(iter(recent))]


def remainder(own_total: Record, states: list[Record]) -> Iterator[Usage]:
    """Grows over a session, under one id for each model."""
    listed = [(model, counts) for state in states for model, counts in state.get("listed", {}).items()]
    own = own_total["models"]
    # Should the two name a model differently, it still must not count twice.
    left = _less(_sum(list(own.values())), _sum([counts for _, counts in listed]))
    for family in dict.fromkeys(map(_family, own)):
        names = [model for model in own if _family(model) == family]
        missing = _less(_sum([own[name] for name in names]), _sum([it for model, it in listed if model == family]))
        fresh, output, read, written = taken = list(map(min, missing, left))
        left = _less(left, taken)
        if any(taken):
            yield Usage(f"unlisted:{own_total['since']}:{family}", names[0], fresh, output, read, written, is_sum=True)


def _family(model: str) -> str:
    return re.sub(r"-\d{8}|\[.*", "", model)


def _sum(rows: list[list[int]]) -> list[int]:
    return [sum(row[field] for row in rows) for field in range(4)]


def _less(row: list[int], other: list[int]) -> list[int]:
    return [max(one - two, 0) for one, two in zip(row, other, strict=True)]

"""Finds the lines of a file in blocks that other steps added or removed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, filterfalse
from typing import NamedTuple

from driftctl.model.line_origins import TAKEN, Block
from driftctl.text.lines import is_significant, key_hash

_MAX_CANDIDATES = 12
"""How many places are tried for one line. This bounds the work on a line that occurs everywhere."""


class BlockMatch(NamedTuple):
    lines: range
    block: Block
    offset: int
    """The position in the block of the first of the lines."""


def anchor_lines(keys: Sequence[str], run: range) -> list[int]:
    """Return the lines by which a run is looked up: its significant ones, or else its first."""
    return [line for line in run if is_significant(keys[line])] or [run.start]


class BlockMatcher:
    def __init__(self, blocks: Iterable[Block]) -> None:
        """Of two matches of the same length, the one in the earlier block wins."""
        self._places: dict[int, list[tuple[Block, int]]] = defaultdict(list)
        for block in blocks:
            for offset, line_hash in enumerate(block.hashes):
                self._places[line_hash].append((block, offset))

    def take(self, keys: Sequence[str], run: range, accept: Callable[[BlockMatch], bool]) -> Iterator[BlockMatch]:
        """Yield the longest accepted matches within a run of lines. No line of a block is matched twice."""
        hashes = {line: key_hash(keys[line]) for line in run}
        for line in anchor_lines(keys, run):
            if line not in hashes or not (places := self._places.get(hashes[line])):
                continue
            while places and places[0][0].hashes[places[0][1]] == TAKEN:
                del places[0]
            matches = (_extend(hashes, line, *it) for it in places[:_MAX_CANDIDATES] if it[0].hashes[it[1]] != TAKEN)
            if best := max(filter(accept, matches), key=lambda it: len(it.lines), default=None):
                for offset, matched in enumerate(best.lines, best.offset):
                    best.block.hashes[offset] = TAKEN
                    del hashes[matched]
                yield best


def _extend(hashes: dict[int, int], line: int, block: Block, offset: int) -> BlockMatch:
    def matches(n: int) -> bool:
        return 0 <= offset + n < len(block.hashes) and hashes.get(line + n) == block.hashes[offset + n]

    start, stop = (next(filterfalse(matches, count(step, step))) for step in (-1, 1))
    return BlockMatch(range(line + start + 1, line + stop), block, offset + start + 1)

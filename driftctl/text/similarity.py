"""Similarity of sets, names and token sequences, from 0 to 1."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from itertools import compress, count, pairwise, repeat
from operator import ne


def jaccard(first: Set[Hashable], second: Set[Hashable]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0


def name_similarity(first: str, second: str) -> float:
    from driftctl.text.words import stems_of_name  # Agent hooks use this module, and the stemmer loads slowly.

    if first == second:
        return 1.0
    ours, theirs = set(stems_of_name(first)), set(stems_of_name(second))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def token_similarity(first: Sequence[str], second: Sequence[str]) -> float:
    """Return the share of adjacent token pairs that both have, so that order counts."""
    # Most edits leave a function's start and end alone, and their pairs need no counting.
    start = max(0, _common_start(first, second) - 1)
    end = max(0, _common_start(first[start:][::-1], second[start:][::-1]) - 1)
    ours, theirs = (Counter(pairwise(it[start : len(it) - end])) for it in (first, second))
    shared = sum(map(min, ours.values(), map(theirs.get, ours, repeat(0))))
    return 2 * (start + end + shared) / (2 * (start + end) + ours.total() + theirs.total() or 1)


def _common_start(first: Sequence[str], second: Sequence[str]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def sampled_jaccard(first: Sequence[int], second: Sequence[int], size: int) -> float:
    """Estimate the Jaccard index from the `size` smallest hashes of each set. It is exact for smaller sets."""
    ours, theirs = set(first), set(second)
    if max(len(ours), len(theirs)) < size:
        return jaccard(ours, theirs)
    smallest = set(sorted(ours | theirs)[:size])
    return jaccard(ours & smallest, theirs & smallest)

"""Searches for the step at which a command began to fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

_MAX_PROBES = 40
"""The most steps to try while looking for one that passes. Otherwise, if none does, every step would be tried."""


class Result(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"


@dataclass
class Search:
    """Tries each step once at most."""

    steps: Sequence[int]
    """The step numbers in order, with gaps where steps were pruned."""
    attempt: Callable[[int], Result]
    results: dict[int, Result] = field(default_factory=dict)
    """The results in the order in which the steps were tried."""

    def test(self, step: int) -> Result:
        if step not in self.results:
            self.results[step] = self.attempt(step)
        return self.results[step]

    def find_good(self, first: int, before: int) -> int | None:
        """Find a step that passes. The first step may predate the test, so its failure does not end the search."""
        for step in (self.steps[it] for it in self._probes(self.steps.index(first), self.steps.index(before))):
            if self.test(step) is Result.GOOD:
                return step
            if len(self.results) >= _MAX_PROBES:
                break
        return None

    def narrow(self, good: int) -> tuple[int, int]:
        """Return the last good step and the first bad one. Any steps between them were skipped."""
        bad = min(step for step, it in self.results.items() if it is Result.BAD and step > good)
        while untried := [step for step in self.steps if good < step < bad and step not in self.results]:
            middle = untried[len(untried) // 2]
            if self.test(middle) is Result.GOOD:
                good = middle
            elif self.test(middle) is Result.BAD:
                bad = middle
        return good, bad

    def _probes(self, first: int, before: int) -> Iterator[int]:
        """Yield positions to try: the first, then backwards in growing strides, then the middle of the widest gap."""
        if first >= before:
            return
        yield first
        yield from (before - (1 << power) for power in range((before - first).bit_length()))
        while True:
            known = [*(it for it in range(first, before) if self.steps[it] in self.results), before]
            width, start = max((high - low, low) for low, high in pairwise(known))
            if width < 2:
                return
            yield start + width // 2

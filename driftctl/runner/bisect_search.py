"""The search for the step at which a command began to fail."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise

_MOST_PROBES = 40
"""Steps tried in looking for one that passes. With none to be found, every step would be tried."""


class Result(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"


class Search:
    """Tries each step once at most."""

    def __init__(self, steps: Sequence[int], attempt: Callable[[int], Result]) -> None:
        """The steps are in order, with gaps where some were pruned."""
        self.steps = steps
        self._attempt = attempt
        self._results: dict[int, Result] = {}

    @property
    def results(self) -> Mapping[int, Result]:
        """In the order in which they were tried."""
        return self._results

    def at(self, step: int) -> Result:
        if step not in self._results:
            self._results[step] = self._attempt(step)
        return self._results[step]

    def find_good(self, first: int, before: int) -> int | None:
        """The first step may be older than the test itself, so its failure says little about the others."""
        for step in (self.steps[it] for it in self._probes(self.steps.index(first), self.steps.index(before))):
            if self.at(step) is Result.GOOD:
                return step
            if len(self._results) >= _MOST_PROBES:
                break
        return None

    def narrow(self, good: int) -> tuple[int, int]:
        """The last good step and the first bad one. All between them were skipped."""
        bad = min(step for step, it in self._results.items() if it is Result.BAD and step > good)
        while untried := [step for step in self.steps if good < step < bad and step not in self._results]:
            middle = untried[len(untried) // 2]
            if self.at(middle) is Result.GOOD:
                good = middle
            elif self.at(middle) is Result.BAD:
                bad = middle
        return good, bad

    def _probes(self, first: int, before: int) -> Iterator[int]:
        """Positions: the first, then backwards in growing strides, then the middle of the widest gap."""
        if first >= before:
            return
        yield first
        yield from (before - (1 << power) for power in range((before - first).bit_length()))
        while True:
            known = [*(it for it in range(first, before) if self.steps[it] in self._results), before]
            width, start = max((high - low, low) for low, high in pairwise(known))
            if width < 2:
                return
            yield start + width // 2

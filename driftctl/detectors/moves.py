"""A move is not a loss: the same code arriving and leaving within two steps, in two different places."""

from collections.abc import Sequence, Set

from driftctl.model.change import StepChange, Traffic
from driftctl.model.history import MOVE_WINDOW, History
from driftctl.text.lines import total_length

MOSTLY = 0.7
"""The rest is the small edits that a moved function needs in its new home."""
_LEAST_TEXT = 24
"""Characters. One short line that goes here and comes there is a coincidence."""


class Nearby:
    """The traffic around one step."""

    def __init__(self, step: int, change: StepChange, history: History) -> None:
        self._step = step
        self._traffic: Sequence[Traffic] = history.traffic_around(step) if change.number - step <= MOVE_WINDOW else ()

    def of(self, path: str | None) -> Traffic:
        found = (it for it in self._traffic if (it.step, it.path) == (self._step, path))
        return next(found, Traffic(self._step, path or "", frozenset(), frozenset()))

    def arrived_elsewhere(self, lines: Set[int], path: str | None) -> set[int]:
        return set().union(*(it.arrived & lines for it in self._traffic if it.path != path))

    def left_elsewhere(self, lines: Set[int], path: str | None) -> set[int]:
        return set().union(*(it.left & lines for it in self._traffic if it.path != path))

    def explains(self, path: str | None) -> bool:
        """Whether most of what the step did to a file was to send code elsewhere or take it in."""
        own = self.of(path)
        moved = self.arrived_elsewhere(own.left, path) | self.left_elsewhere(own.arrived, path)
        return total_length(moved) >= max(_LEAST_TEXT, MOSTLY * total_length(own.left ^ own.arrived))

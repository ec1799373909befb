"""A move is not a loss: the same code arriving and leaving within two steps, in two different places."""

from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import StepChange
from driftctl.text.lines import total_length

MOSTLY = 0.7
"""The rest is the small edits that a moved function needs in its new home."""
_LEAST_TEXT = 24
"""Characters. Two files that swap one short line for another are a coincidence."""


def is_moving(path: str | None, step: int, change: StepChange, history: History) -> bool:
    """Whether most of what a step did to a file was to send code elsewhere or take it in."""
    if not path or change.number - step > MOVE_WINDOW:
        return False
    traffic = history.traffic_around(step)
    own = traffic.of(step, path)
    moved = {line for line in own.left if any(it.path != path for it in traffic.arrivals(line))}
    moved |= {line for line in own.arrived if any(it.path != path for it in traffic.departures(line))}
    least = _LEAST_TEXT if own.left and own.arrived else 1
    return total_length(moved) >= max(least, MOSTLY * total_length(own.left ^ own.arrived))

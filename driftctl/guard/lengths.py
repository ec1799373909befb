"""How long a run is, and whether the brake may learn from it."""

from collections.abc import Iterable
from itertools import accumulate

from driftctl.model.activity import Run, ToolUse
from driftctl.model.limits import Measure


def running_lengths(calls: Iterable[ToolUse], measure: Measure) -> list[int]:
    """The length after each call. A call that was refused does not count, but the tokens spent on it do."""
    if measure is Measure.CALLS:
        return list(accumulate(int(not call.cancelled) for call in calls))
    return list(accumulate(call.tokens or 0 for call in calls))


def length_of(run: Run, measure: Measure) -> int | None:
    """At its last call, which is the last point at which a brake can act. None if its tokens are unknown."""
    calls = run.calls
    if measure is Measure.TOKENS and all(call.tokens is None for call in calls):
        return run.tokens
    return max(running_lengths(calls, measure), default=0)


def is_good(run: Run) -> bool:
    """As it is labelled. Without a label, it must have made a call and ended by itself."""
    if run.success is not None:
        return run.success
    return run.ended_by_itself and any(not call.cancelled for call in run.calls)

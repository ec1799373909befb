"""What is said of a run that has reached its limit. Its length decides, and the rules about loops only explain."""

from driftctl.model.activity import Run
from driftctl.model.agent_events import SIGNATURE
from driftctl.model.limits import Limit, Measure, Source

_STOPPED = "The run is stopped: it has reached "
_NO_LOOP = "The loop rules saw no repetition, so it may just be long"
_PREAMBLE = 300
"""Characters that a client may put before the reason for a refusal."""


def amount(count: int, measure: Measure) -> str:
    return f"{count:,} {measure[:-1] if count == 1 else measure}"


def named(limit: Limit, allowed: int) -> str:
    size = amount(limit.length, limit.measure)
    whose = f"budget of {size}" if limit.source is Source.BUDGET else f"limit of {size}"
    basis = f", learnt from {limit.runs:,} good run{'s' * (limit.runs != 1)}" if limit.runs else ""
    if allowed > limit.length:
        return f"the {amount(allowed, limit.measure)} that it was allowed, past its {whose}"
    return f"its {whose}{basis}"


def fact(limit: Limit, allowed: int, loop: str | None) -> str:
    """It follows "the run has reached"."""
    return f"{named(limit, allowed)}. {f'Along the way, {loop}' if loop else _NO_LOOP}"


def stop(reached: str) -> str:
    return f"{_STOPPED}{reached}."


def question(reached: str, next_time: int, measure: Measure) -> str:
    return f"The run has reached {reached}. Let it go on? You would be asked again after {amount(next_time, measure)}."


def was_stopped(run: Run) -> bool:
    """Whether a saved run shows the brake's refusal. A call that merely prints those words did not fail."""
    words = SIGNATURE + _STOPPED
    return any((it.cancelled or it.failed) and words in it.result[: _PREAMBLE + len(words)] for it in run.calls)

"""Checking a run against its limit. Only the run's length decides. The loop rules just explain a stop."""

from collections.abc import Callable
from typing import NamedTuple

from driftctl.guard.brake.limits import amount
from driftctl.model.agent_events import SIGNATURE
from driftctl.model.calls import Run
from driftctl.model.runs import Limit, LimitOffsets, LimitSource
from driftctl.text.phrases import counted

_STOPPED = "The run is stopped: it has reached "
"""`was_stopped` looks for these words in saved transcripts, so they must not change."""
_NO_LOOP = "The loop rules saw no repetition, so it may just be long"
_MAX_PREAMBLE = 300
"""How many characters a client may put before the reason for a refusal."""


class LimitReached(NamedTuple):
    allowed: int
    message: str
    question: str
    stop_reason: str
    extended: LimitOffsets
    """The run's offsets if the user lets it continue."""


def check_limit(
    limit: Limit | None, offsets: LimitOffsets, calls: int, tokens: int | None, explain: Callable[[], str | None]
) -> LimitReached | None:
    """Return None if the run may make another call. Otherwise the caller asks the user, or stops the run."""
    if not limit or not offsets.refuses_next(limit, calls, tokens):
        return None
    allowed, extended, loop = offsets.allowed(limit), offsets.doubled(limit, calls, tokens), explain()
    reached = f"{_describe(limit, allowed)}. {f'Along the way, {loop}' if loop else _NO_LOOP}"
    next_time = amount(extended.allowed(limit), limit.measure)
    question = f"The run has reached {reached}. Let it go on? You would be asked again after {next_time}."
    return LimitReached(allowed, f"the run reached {reached}", question, f"{_STOPPED}{reached}.", extended)


def _describe(limit: Limit, allowed: int) -> str:
    name = f"{'budget' if limit.source is LimitSource.BUDGET else 'limit'} of {amount(limit.length, limit.measure)}"
    if allowed > limit.length:
        return f"the {amount(allowed, limit.measure)} that it was allowed, past its {name}"
    return f"its {name}, learnt from {counted(limit.runs, 'good run')}" if limit.runs else f"its {name}"


def was_stopped(run: Run) -> bool:
    """Whether a saved run shows the brake's refusal. A call that merely prints those words did not fail."""
    words = SIGNATURE + _STOPPED
    return any((it.cancelled or it.failed) and words in it.result[: _MAX_PREAMBLE + len(words)] for it in run.calls)

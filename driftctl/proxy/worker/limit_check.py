"""The brake for a proxied run. The proxy sees calls only after they have run, so it refuses the next request."""

from typing import NamedTuple

from driftctl.guard import enforce_limit
from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import fail_open
from driftctl.model.agent_events import ALLOW, SIGNATURE, Action, Agent, Ending, Event, EventType
from driftctl.model.findings import Kind
from driftctl.model.llm_messages import HoldReason, LlmRequest, Reply
from driftctl.model.runs import LimitOffsets, Measure
from driftctl.storage.location import Location


class RemainingBudget(NamedTuple):
    """How far a run is from its limit. With this, most requests are forwarded without reading the store."""

    left: int
    measure: Measure

    def after(self, reply: Reply) -> "RemainingBudget":
        return self._replace(left=self.left - reply.usage.tokens) if reply.usage and self._is_in_tokens else self

    def is_exceeded_by(self, request: LlmRequest) -> bool:
        return self.left < (0 if self._is_in_tokens else request.latest_count)

    @property
    def _is_in_tokens(self) -> bool:
        return self.measure is Measure.TOKENS


def remaining_budget(context: EventContext) -> RemainingBudget | None:
    """Return None if no limit is enforced."""
    if not (limit := context.limit):
        return None
    run = context.journal.runs.latest(context.agent)
    offsets = run.meter if run else LimitOffsets()
    used = offsets.length(limit, run.admitted_calls, run.tokens) if run else 0
    return RemainingBudget(offsets.allowed(limit) - used, limit.measure)


def hold_at_limit(context: EventContext, *, can_ask: bool) -> HoldReason | None:
    if not context.limit:
        return None
    with context.run() as run:
        verdict = enforce_limit.verdict(context, run, can_ask=can_ask, is_counted=True)
    if verdict is ALLOW:
        return None
    finding = next((it.id for it in reversed(context.raised) if it.kind is Kind.OVER_LIMIT), None)
    reason = verdict.reason.removeprefix(SIGNATURE)
    is_refused = verdict.action is Action.STOP
    return HoldReason(context.agent.task, context.session, reason, finding, is_limit=True, is_refused=is_refused)


def record_answer(location: Location, agent: Agent, *, goes_on: bool) -> None:
    def record(context: EventContext) -> None:
        context.join_session()
        with context.run() as run:
            if goes_on:
                run.approve_extension()
            else:
                run.ending = Ending.STOPPED

    fail_open(location, Event(EventType.BEFORE_CALL, agent), record)

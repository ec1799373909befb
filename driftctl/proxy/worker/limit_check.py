"""The brake for a proxied run. The proxy sees calls only after they have run, so it refuses the next request."""

from typing import NamedTuple

from driftctl.guard import enforce_limit
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, SIGNATURE, Action, Ending
from driftctl.model.findings import Kind
from driftctl.model.llm_messages import HoldReason, LlmRequest, Reply
from driftctl.model.runs import LimitOffsets, Measure


class RemainingBudget(NamedTuple):
    """How far a run is from its limit. With this, most requests are forwarded without reading the store."""

    left: int
    measure: Measure

    def after(self, reply: Reply) -> "RemainingBudget":
        spent = reply.usage.tokens if reply.usage and self.measure is Measure.TOKENS else 0
        return self._replace(left=self.left - spent)

    def is_exceeded_by(self, request: LlmRequest) -> bool:
        return self.left < (0 if self.measure is Measure.TOKENS else request.latest_count)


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


def handle_answer(context: EventContext, *, goes_on: bool) -> None:
    context.join_session()
    with context.run() as run:
        if goes_on:
            run.approve_extension()
        else:
            run.ending = Ending.STOPPED

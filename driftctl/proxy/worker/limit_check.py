"""The brake, for a run whose calls are heard of only after they have run: it refuses the next request."""

from typing import NamedTuple

from driftctl.guard import enforce_limit
from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import guard
from driftctl.model.agent_events import ALLOW, SIGNATURE, Action, Agent, Ending, Event, EventType, Verdict
from driftctl.model.findings import Kind
from driftctl.model.llm_messages import HoldReason, LlmRequest, Reply
from driftctl.model.runs import LimitOffsets, Measure
from driftctl.storage.location import Location


class RemainingBudget(NamedTuple):
    """How far a run is from its limit, by which most requests are cleared without asking the store."""

    left: int
    measure: Measure

    def after(self, reply: Reply) -> "RemainingBudget":
        return self._replace(left=self.left - reply.usage.tokens) if reply.usage and self._is_in_tokens else self

    def is_passed_by(self, question: LlmRequest) -> bool:
        return self.left < (0 if self._is_in_tokens else question.latest_count)

    @property
    def _is_in_tokens(self) -> bool:
        return self.measure is Measure.TOKENS


def room_of(context: EventContext) -> RemainingBudget | None:
    """None if no limit is enforced."""
    if not (limit := context.limit):
        return None
    run = context.journal.runs.latest(context.agent)
    meter = LimitOffsets(*run.meter) if run else LimitOffsets()
    return RemainingBudget(
        meter.allowed(limit) - (meter.length(limit, run.length, run.tokens) if run else 0), limit.measure
    )


def objection_at_limit(context: EventContext, *, can_ask: bool) -> HoldReason | None:
    if not context.limit:
        return None
    context.event = context.event._replace(can_ask=can_ask)
    with context.run() as run:
        verdict = enforce_limit.verdict(context, run, is_counted=True)
    if verdict is ALLOW:
        return None
    finding = next((it.id for it in reversed(context.raised) if it.kind is Kind.OVER_LIMIT), None)
    reason = verdict.reason.removeprefix(SIGNATURE)
    facts = context.agent.task, context.session, reason, finding
    return HoldReason(*facts, is_limit=True, is_refused=verdict.action is Action.STOP)


def note_answer(location: Location, agent: Agent, *, goes_on: bool) -> None:
    def handle(context: EventContext) -> Verdict:
        context.join_session()
        with context.run() as run:
            if goes_on:
                run.approve_extension()
            else:
                run.ending = Ending.STOPPED
        return ALLOW

    guard(location, Event(EventType.BEFORE_CALL, agent), handle)

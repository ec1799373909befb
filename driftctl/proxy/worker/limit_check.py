"""The brake, for a run whose calls are heard of only after they have run: it refuses the next request."""

from typing import NamedTuple

from driftctl.guard import enforce_limit
from driftctl.guard.context import Watch
from driftctl.guard.dispatch import guard
from driftctl.model.agent_events import ALLOW, SIGNATURE, Action, Agent, Ending, Event, Moment, Verdict
from driftctl.model.findings import Kind
from driftctl.model.llm_messages import Objection, Question, Reply
from driftctl.model.runs import Measure, Meter
from driftctl.storage.location import Location


class Room(NamedTuple):
    """How far a run is from its limit, by which most requests are cleared without asking the store."""

    left: int
    measure: Measure

    def after(self, reply: Reply) -> "Room":
        return self._replace(left=self.left - reply.usage.tokens) if reply.usage and self._is_in_tokens else self

    def is_passed_by(self, question: Question) -> bool:
        return self.left < (0 if self._is_in_tokens else question.latest)

    @property
    def _is_in_tokens(self) -> bool:
        return self.measure is Measure.TOKENS


def room_of(watch: Watch) -> Room | None:
    """None if no limit is enforced."""
    if not (limit := watch.limit):
        return None
    run = watch.journal.runs.latest(watch.agent)
    meter = Meter(*run.meter) if run else Meter()
    return Room(meter.allowed(limit) - (meter.length(limit, run.length, run.tokens) if run else 0), limit.measure)


def objection_at_limit(watch: Watch, *, can_ask: bool) -> Objection | None:
    if not watch.limit:
        return None
    watch.event = watch.event._replace(can_ask=can_ask)
    with watch.run() as run:
        verdict = enforce_limit.verdict(watch, run, is_counted=True)
    if verdict is ALLOW:
        return None
    finding = next((it.id for it in reversed(watch.raised) if it.kind is Kind.OVER_LIMIT), None)
    reason = verdict.reason.removeprefix(SIGNATURE)
    facts = watch.agent.task, watch.session, reason, finding
    return Objection(*facts, is_limit=True, is_final=verdict.action is Action.STOP)


def note_answer(location: Location, agent: Agent, *, goes_on: bool) -> None:
    def handle(watch: Watch) -> Verdict:
        watch.join_session()
        with watch.run() as run:
            if goes_on:
                run.let_go()
            else:
                run.ending = Ending.STOPPED
        return ALLOW

    guard(location, Event(Moment.BEFORE_CALL, agent), handle)

"""The brake for a proxied run. Near the limit, a reply is checked before the agent can run its calls."""

from typing import NamedTuple

from driftctl.guard import enforce_limit
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, SIGNATURE, Action, Ending
from driftctl.model.findings import Kind
from driftctl.model.llm_messages import HoldOutcome, HoldReason, LlmRequest, Reply
from driftctl.model.runs import Limit, LimitOffsets, Measure

_USUAL_BATCH = 4
"""Replies are checked once this many parallel calls would not fit. A checked reply is not streamed."""


class RemainingBudget(NamedTuple):
    """How far a run is from its limit. With this, most requests are forwarded without reading the store."""

    left: int
    limit: Limit

    @property
    def checks_replies(self) -> bool:
        return self.limit.measure is Measure.CALLS and self.left < _USUAL_BATCH

    def after(self, reply: Reply) -> "RemainingBudget":
        spent = reply.usage.tokens if reply.usage and self.limit.measure is Measure.TOKENS else 0
        return self._replace(left=self.left - spent)

    def needs_check(self, request: LlmRequest) -> bool:
        calls = request.latest_count if self.limit.measure is Measure.CALLS else 0
        then = self._replace(left=self.limit.length if request.is_new_prompt else self.left - calls)
        return then.left < 0 or then.checks_replies


def remaining_budget(context: EventContext) -> RemainingBudget | None:
    """Return None if no limit is enforced."""
    if not (limit := context.limit):
        return None
    run = context.journal.runs.latest(context.agent)
    offsets = run.meter if run else LimitOffsets()
    used = offsets.length(limit, run.admitted_calls, run.tokens) if run else 0
    return RemainingBudget(offsets.allowed(limit) - used, limit)


def hold_at_limit(context: EventContext, *, can_ask: bool, coming: int = 0) -> HoldReason | None:
    """Judge the run with the calls that are `coming` in a reply. Once stopped, it is held before the model is asked."""
    if not context.limit:
        return None
    with context.run() as run:
        verdict = enforce_limit.verdict(context, run, can_ask=can_ask, coming=coming or int(run.cut_short))
        if verdict.action is Action.ASK:
            run.ending = None
    if verdict is ALLOW:
        return None
    if is_refused := verdict.action is Action.STOP:
        context.journal.runs.end_calls(context.agent)
    finding = context.journal.guard_findings.latest_id(run.number, Kind.OVER_LIMIT)
    hold = hold_for(context, verdict.reason.removeprefix(SIGNATURE), finding)
    return hold._replace(is_limit=True, is_refused=is_refused)


def hold_for(context: EventContext, reason: str, finding: str | None) -> HoldReason:
    run, prompt = context.journal.runs.latest(context.agent), context.run_prompt()
    hold = HoldReason(context.agent.task, context.session, reason, finding, run=run.number if run else None)
    return hold._replace(prompt=prompt.number, prompt_text=prompt.text) if prompt else hold


def end_hold(context: EventContext, hold: HoldReason, call_id: str | None, outcome: HoldOutcome) -> None:
    """Store how a hold ended. At the limit, anything but an approval stops the run."""
    journal = context.journal
    with journal.db.transaction():
        if hold.finding and call_id:
            journal.guard_findings.add_hold(hold.finding, call_id, outcome, context.now)
        for run in journal.runs.by_number([hold.run] if hold.run and hold.is_limit else []):
            if outcome is HoldOutcome.APPROVED:
                run.approve_extension()
            else:
                run.ending = Ending.STOPPED
                journal.runs.end_calls(run.agent)
            journal.runs.save(run, context.now)

"""Holding a watched run to its limit."""

from driftctl.guard import messages
from driftctl.guard.brake import limits
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Ending, Verdict
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.model.runs import LimitOffsets, Measure, WatchedRun

_QUESTIONS_KEPT = 50


def catch_up(context: EventContext) -> None:
    """Before a call. Spending is otherwise read only when a step is made."""
    if context.limit and context.limit.measure is Measure.TOKENS:
        from driftctl.guard import cost_tracking

        cost_tracking.collect(context)


def before_call(context: EventContext, run: WatchedRun, call: str, *, is_admitted: bool) -> Verdict:
    """A second delivery of a call that is under way gets the answer that the first got."""
    if is_admitted:
        return Verdict(Action.ASK, run.notes.asked[call]) if call in run.notes.asked else ALLOW
    if (answer := verdict(context, run)).action is Action.ASK:
        run.notes.asked = dict([*run.notes.asked.items(), (call, answer.reason)][-_QUESTIONS_KEPT:])
    return answer


def verdict(context: EventContext, run: WatchedRun, *, is_counted: bool = False) -> Verdict:
    """On the call that the run is about to make, or with `is_counted` on the one that it has just made."""
    calls, meter = run.length - is_counted, LimitOffsets(*run.meter)
    if not (limit := context.limit) or not meter.refuses_next(limit, calls, run.tokens):
        return ALLOW
    allowed = meter.allowed(limit)
    reached = limits.fact(limit, allowed, _loop(context, run))
    if run.notes.first_time(f"over {allowed}"):
        context.report(run, [RuleHit(Kind.OVER_LIMIT, Severity.WARNING, calls + 1, f"the run reached {reached}")])
    # A question counts as a stop until the answer is yes, because no client reports a no.
    run.cut_short = True
    if context.event.can_ask:
        run.notes.offer = further = meter.doubled(limit, calls, run.tokens)
        question = limits.question(reached, further.allowed(limit), limit.measure)
        return Verdict(Action.ASK, messages.with_prefix(question))
    run.ending = Ending.STOPPED
    last_words = "" if context.event.can_stop else "Every further call is refused. Say what is done, and what is left."
    return Verdict(Action.STOP, messages.with_prefix(limits.stop(reached), last_words), notice(run))


def notice(run: WatchedRun) -> str:
    if run.agent.subagent:  # Calibration leaves it out, so there is no feedback to give.
        return messages.with_prefix(
            "A subagent was stopped at the limit. Its parent has a count of its own, and goes on."
        )
    return messages.with_prefix(
        f"Run {run.number} was stopped at its limit, and a new prompt starts a new count. If it was a good run, say "
        f"`driftctl guard feedback {run.number} --mistaken`. If not, `--exclude` keeps it from raising the limit."
    )


def _loop(context: EventContext, run: WatchedRun) -> str | None:
    from driftctl.guard.rules.call_rules import CallRules

    return CallRules(context.settings, run.notes.watcher).episode or run.notes.alarm or None

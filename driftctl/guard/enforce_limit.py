"""Holding a watched run to its limit."""

from driftctl.guard import messages
from driftctl.guard.brake import limits
from driftctl.guard.context import Watch
from driftctl.model.agent_events import ALLOW, Action, Ending, Verdict
from driftctl.model.calls import Alarm
from driftctl.model.findings import Kind, Severity
from driftctl.model.runs import Measure, Meter, WatchedRun

_QUESTIONS_KEPT = 50


def catch_up(watch: Watch) -> None:
    """Before a call. Spending is otherwise read only when a step is made."""
    if watch.limit and watch.limit.measure is Measure.TOKENS:
        from driftctl.guard import cost_tracking

        cost_tracking.collect(watch)


def before_call(watch: Watch, run: WatchedRun, call: str, *, is_admitted: bool) -> Verdict:
    """A second delivery of a call that is under way gets the answer that the first got."""
    if is_admitted:
        return Verdict(Action.ASK, run.notes.asked[call]) if call in run.notes.asked else ALLOW
    if (answer := verdict(watch, run)).action is Action.ASK:
        run.notes.asked = dict([*run.notes.asked.items(), (call, answer.reason)][-_QUESTIONS_KEPT:])
    return answer


def verdict(watch: Watch, run: WatchedRun, *, is_counted: bool = False) -> Verdict:
    """On the call that the run is about to make, or with `is_counted` on the one that it has just made."""
    calls, meter = run.length - is_counted, Meter(*run.meter)
    if not (limit := watch.limit) or not meter.refuses_next(limit, calls, run.tokens):
        return ALLOW
    allowed = meter.allowed(limit)
    reached = limits.fact(limit, allowed, _loop(watch, run))
    if run.notes.is_news(f"over {allowed}"):
        watch.report(run, [Alarm(Kind.OVER_LIMIT, Severity.WARNING, calls + 1, f"the run reached {reached}")])
    # A question counts as a stop until the answer is yes, because no client reports a no.
    run.cut_short = True
    if watch.event.can_ask:
        run.notes.offer = further = meter.doubled(limit, calls, run.tokens)
        question = limits.question(reached, further.allowed(limit), limit.measure)
        return Verdict(Action.ASK, messages.signed(question))
    run.ending = Ending.STOPPED
    last_words = "" if watch.event.can_stop else "Every further call is refused. Say what is done, and what is left."
    return Verdict(Action.STOP, messages.signed(limits.stop(reached), last_words), notice(run))


def notice(run: WatchedRun) -> str:
    if run.agent.subagent:  # Calibration leaves it out, so there is no feedback to give.
        return messages.signed("A subagent was stopped at the limit. Its parent has a count of its own, and goes on.")
    return messages.signed(
        f"Run {run.number} was stopped at its limit, and a new prompt starts a new count. If it was a good run, say "
        f"`driftctl guard feedback {run.number} --mistaken`. If not, `--exclude` keeps it from raising the limit."
    )


def _loop(watch: Watch, run: WatchedRun) -> str | None:
    from driftctl.guard.rules.call_rules import Watcher

    return Watcher(watch.settings, run.notes.watcher).episode or run.notes.alarm or None

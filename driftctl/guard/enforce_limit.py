"""Applying the brake's limit to a run that agent hooks or the proxy report."""

from driftctl.guard import messages
from driftctl.guard.brake.limit_check import check_limit
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Ending, Verdict
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.model.runs import Measure, RunRow
from driftctl.text.phrases import prompt_name

_MAX_QUESTIONS = 50


def update_tokens(context: EventContext) -> None:
    """Read the transcript before a call if the limit is in tokens. Otherwise it is read only when a step is made."""
    if context.limit and context.limit.measure is Measure.TOKENS:
        from driftctl.guard import cost_tracking

        cost_tracking.collect(context)


def before_call(context: EventContext, run: RunRow, call: str, *, is_admitted: bool) -> Verdict:
    """Judge a call that is about to run. A duplicate delivery gets the same verdict as the first."""
    if is_admitted:
        return Verdict(Action.ASK, run.state.asked[call]) if call in run.state.asked else ALLOW
    if (answer := verdict(context, run, can_ask=context.event.can_ask)).action is Action.ASK:
        run.state.asked = dict([*run.state.asked.items(), (call, answer.reason)][-_MAX_QUESTIONS:])
    return answer


def verdict(context: EventContext, run: RunRow, *, can_ask: bool, coming: int = 1) -> Verdict:
    """Judge the last of the calls that are `coming` or, if none is, the call that the run has just made."""
    calls = run.admitted_calls + coming - 1
    over = check_limit(context.limit, run.meter, calls, run.tokens, lambda: _explain(context, run))
    if not over:
        return ALLOW
    if run.state.first_time(f"over {over.allowed}"):
        context.report(run, [RuleHit(Kind.OVER_LIMIT, Severity.WARNING, calls + 1, over.message)])
    run.cut_short = True  # A question counts as a stop until it is approved, because no client reports a denial.
    if can_ask:
        run.state.offer = over.extended
        return Verdict(Action.ASK, messages.with_prefix(over.question))
    run.ending = Ending.STOPPED
    advice = "" if context.event.can_stop else "Every further call is refused. Say what is done, and what is left."
    return Verdict(Action.STOP, messages.with_prefix(over.stop_reason, advice), notice(run))


def notice(run: RunRow) -> str:
    of_prompt = f" of {prompt_name(run.prompt)}" if run.prompt else ""
    if run.agent.subagent:  # Calibration leaves it out, so there is no feedback to give.
        return messages.with_prefix(
            f"A subagent{of_prompt} was stopped at the limit. Its parent has a count of its own, and goes on."
        )
    return messages.with_prefix(
        f"Run {run.number}{of_prompt} was stopped at its limit, and a new prompt starts a new count. If it was a good "
        f"run, say `driftctl guard feedback {run.number} --mistaken`. If not, `--exclude` keeps it from raising the "
        "limit."
    )


def _explain(context: EventContext, run: RunRow) -> str | None:
    with context.rules(run) as rules:
        return rules.explanation

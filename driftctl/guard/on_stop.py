"""Handling the end of an agent's turn: checking its claims and the done gate, and sending it back if they fail."""

from collections.abc import Mapping

from driftctl.guard import cost_tracking, done_gate, enforce_limit, hints, messages, timed_checks
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Ending, Verdict
from driftctl.model.calls import RuleHit
from driftctl.model.findings import SIGNAL_KINDS, Kind, Severity
from driftctl.model.runs import RunRow
from driftctl.storage.guard_state import Gate, Mode
from driftctl.toolcalls.excerpts import digest


def stop(context: EventContext) -> Verdict:
    event, first_step = context.event, _end_calls(context)
    if event.is_partial:
        return ALLOW
    gate = context.switches.gate_for(context.session)
    is_checked = gate or Kind.UNVERIFIED_DONE not in context.settings.rules_off
    unverified = done_gate.unverified(context, first_step) if is_checked and event.is_judged else None
    losses = hints.losses_since(context, first_step)
    with context.run() as run:
        delivery = digest(event.text, str((event.was_sent_back, run.ended_calls, context.files.step)))
        if run.state.stop == delivery:
            return ALLOW
        run.state.stop = delivery
        claims = timed_checks.at_stop(context, run)
        objections = {"claims": claims.reason, "gate": _check_gate(context, run, gate, unverified)}
        if reason := send_back_reason(context, run, objections):
            return Verdict(Action.BLOCK, reason)
        run.ending = run.ending or Ending.FINISHED
        found = [it for it in context.journal.guard_findings.since(first_step) if it.kind in SIGNAL_KINDS]
        false_claims = [it for it in found if (it.session, it.prompt) == (context.session, run.prompt)]
        notices = [hints.closing_notice(context, run, [*losses, *false_claims])]
    if claims.action is Action.STOP:  # The run is ending anyway, and a client may take a refusal here as "go on".
        notices.insert(0, claims.reason)
    if run.cut_short and not event.can_stop:  # Only the model has seen the refusals.
        notices.insert(0, enforce_limit.notice(run))
    if gate and unverified and context.mode is not Mode.RECORD:
        notices.append(messages.with_prefix(f"The work is not verified: {unverified.message}."))
    return Verdict(notice="\n".join(filter(None, notices)))


def interrupted(context: EventContext) -> Verdict:
    """End the run's writes, so that the user's later edits are not the agent's. The hook may be cut off after that."""
    if not context.find_session():
        return ALLOW
    was_writing = context.agent.task in context.writing_tasks()
    end_run(context, with_background=not (context.agent.subagent or context.event.is_partial))
    has_new_step = was_writing and context.snapshot(after_write=True).created
    cost_tracking.collect(context, step=context.files.step if has_new_step else None)
    return ALLOW


def end_run(context: EventContext, *, with_background: bool) -> None:
    """End a run that gets no stop event. `with_background` also ends its subagents, and every write of its task."""
    runs = context.journal.runs
    with context.journal.db.transaction():  # Not `context.run`, which would count this as activity.
        subagents = runs.running_subagents(context.agent) if with_background else []
        for run in filter(None, (runs.latest(context.agent), *subagents)):
            runs.end_calls(run.agent)
            if not run.ending:
                run.ending = Ending.INTERRUPTED
                runs.save(run, context.now)
        if with_background:
            runs.end_writes(context.agent.task)


def send_back_reason(context: EventContext, run: RunRow, objections: Mapping[str, str]) -> str | None:
    """Return why the agent must continue. Each objection is used once per run, because some clients have no cap."""
    unused = {name: text for name, text in objections.items() if text and name not in run.state.sent_back}
    can_send_back = context.event.can_send_back and not context.event.was_sent_back
    if not unused or not can_send_back or context.mode is Mode.RECORD or run.ending is Ending.STOPPED:
        return None
    run.state.sent_back += unused
    return messages.with_prefix(*unused.values())


def close_hidden_subagents(context: EventContext) -> None:
    """A subagent that was denied or cancelled sends no stop event, and would get all of its parent's calls."""
    for run in context.journal.runs.running_subagents(context.agent) if context.event.hides_subagents else ():
        context.journal.runs.close(run)


def _end_calls(context: EventContext) -> int:
    """Record the last of the turn's work and cost, and return the step that the run began on."""
    runs = context.journal.runs
    context.snapshot()
    with context.run() as run:
        context.save_reply(context.event.text)
        runs.end_calls(context.agent)
        close_hidden_subagents(context)
        if context.event.is_partial:
            with context.rules(run) as rules:
                rules.timed.wait_from(context.now)
        else:
            runs.end_writes(context.agent.task)
    cost_tracking.collect(context)
    return run.first_step


def _check_gate(context: EventContext, run: RunRow, gate: Gate | None, unverified: done_gate.Unverified | None) -> str:
    """Report unverified work, and return the objection if the gate is armed."""
    if not unverified:
        return ""
    is_new = run.state.first_time(f"unverified at {context.files.step}")
    if is_new and (gate or done_gate.is_worth_a_note(context, unverified)):
        severity = Severity.WARNING if gate else Severity.NOTE
        context.report(run, [RuleHit(Kind.UNVERIFIED_DONE, severity, 0, unverified.message)], unverified.since)
    if not gate:
        return ""
    return messages.unverified(
        unverified.message, gate.goal or (messages.whole_goal(context.goal) if context.goal else "")
    )

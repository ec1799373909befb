"""Handling the events before and after a tool call."""

from collections.abc import Sequence

from driftctl.guard import enforce_limit, messages
from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Ending, EventType, Verdict
from driftctl.model.calls import CheckRun, Outcome, RuleHit, ToolUse
from driftctl.model.findings import REPETITION_KINDS
from driftctl.model.runs import PendingCall, Phase, RunRow
from driftctl.storage.guard_state import Mode
from driftctl.toolcalls.evidence import evidence_in
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key, command_of

_MAX_STEPS = 50
_MAX_COMMAND = 2000


def _before(context: EventContext) -> Verdict:
    call, runs = context.event.calls[0], context.journal.runs
    _find_subagent(context)
    key, writes = call_key(call.tool, call.input), _needs_snapshots(context, call)
    # A repeated call is refused only if the files are unchanged, so that case needs a snapshot too.
    if writes or (context.mode is Mode.ENFORCE and _active_loop(context, runs.latest(context.agent), key)):
        context.snapshot()
    else:
        context.join_session()
    enforce_limit.update_tokens(context)
    hits: list[RuleHit] = []
    with context.run() as run:
        run.state.first_tree = run.state.first_tree or context.files.tree
        pending = runs.pending_call(context.agent.task, _pending_key(call))
        is_duplicate = bool(pending and pending.phase is not Phase.DONE and _is_same_delivery(context, call, pending))
        if context.event.fails_silently and not is_duplicate:
            for lost in runs.unfinished_attempts(context.agent, key):
                failure = ToolUse(call.tool, call.input, "it did not apply", failed=True)
                hits += record_call(context, run, failure, lost._replace(stamp=context.event.stamp))
        is_admitted = bool(is_duplicate and pending and pending.phase is Phase.STARTED)
        if is_admitted and not context.event.can_ask:
            return ALLOW
        verdict = enforce_limit.before_call(context, run, _pending_key(call), is_admitted=is_admitted)
        if verdict is ALLOW and not hits:
            verdict = _permission(context, run, key, is_duplicate=is_duplicate)
        is_refused = verdict.action in (Action.BLOCK, Action.STOP)
        # A call that waits for approval is counted when it ends, because clients do not report a denial.
        run.admitted_calls += not (is_refused or is_admitted or _pending_key(call) in run.state.asked)
        phase = Phase.REFUSED if is_refused else Phase.STARTED
        data = (context.event.stamp, key, context.files.step, context.now, writes and not is_refused)
        runs.save_pending_call(context.agent, PendingCall(_pending_key(call), phase, *data))
    return _with_hints(context, hits) if hits and verdict is ALLOW else verdict


def _after(context: EventContext) -> Verdict:
    is_known = _find_subagent(context) and context.event.is_judged
    hits: list[RuleHit] = []
    has_hints = has_new_step = is_check = is_due = False
    verdict = ALLOW
    for call in context.event.calls:
        if not _is_new(context, call):
            continue
        pending = _started(context, call)
        steps, check = _outcome(context, call, pending)
        with context.run() as run:
            if _is_new(context, call):  # Two deliveries may race.
                if call.failed and pending.input is None and context.event.can_stop and not context.event.can_ask:
                    # The client rejected the call before any hook saw it. It must still not repeat for ever.
                    verdict = _verdict_after_call(context, run, call)
                hits += record_call(context, run, call, pending, check, is_known=is_known)
            run.state.steps = sorted({*run.state.steps, *steps})[-_MAX_STEPS:]
            has_new_step, has_hints = has_new_step or bool(steps), bool(run.state.hints)
            is_check = is_check or bool(check and run.state.steps)
            is_due = run.state.is_check_due and context.event.is_judged
    if verdict.action is Action.STOP:
        return verdict
    if not (hits or has_hints or has_new_step or is_check or is_due):
        return ALLOW
    return _with_hints(context, hits, has_new_step=has_new_step, is_check=is_check, is_due=is_due)


def _started(context: EventContext, call: ToolUse) -> PendingCall:
    """Return the record of a call's start. If there is none, assume that it began on the latest snapshot."""
    runs, stamp = context.journal.runs, context.event.stamp
    pending = runs.pending_call(context.agent.task, _pending_key(call))
    if pending and pending.phase is Phase.STARTED:
        return pending._replace(stamp=stamp)
    return PendingCall(
        _pending_key(call), Phase.STARTED, stamp, None, runs.last_snapshot().step, context.now, writing=False
    )


def _outcome(context: EventContext, call: ToolUse, pending: PendingCall) -> tuple[list[int], CheckRun | None]:
    """Return the steps that the call made, and the check that it ran."""
    command = command_of(call.tool, call.input)
    never_ran = (call.cancelled and not call.result) or (call.failed and not pending.writing and command is None)
    if never_ran or not _needs_snapshots(context, call):
        context.join_session()
        return [], None
    from driftctl.guard.done_gate import check_in_call

    last = context.snapshot(after_write=True).step
    first, step_table = pending.step or last, context.project.index.steps
    # A `driftctl watch`, or a `driftctl run` in the call itself, may have recorded its changes first.
    steps = [
        n
        for n in step_table.numbers(first)
        if context.journal.task_of(step_table.session_of(n)) in (None, context.agent.task)
    ]
    return steps, check_in_call(context, call, command, first) if command and not call.cancelled else None


def _permission(context: EventContext, run: RunRow, key: str | None, *, is_duplicate: bool) -> Verdict:
    notes = run.state
    if (
        context.mode is not Mode.RECORD
        and notes.stopped_because
        and (notes.refuses_calls or not context.event.can_stop)
    ):
        return Verdict(Action.STOP, notes.stopped_because)
    if context.mode is not Mode.ENFORCE or not (loop := _active_loop(context, run, key, context.files.tree)):
        return ALLOW
    if context.event.can_ask:
        return Verdict(Action.ASK, messages.question(loop))
    notes.refusals += not is_duplicate
    if notes.refusals <= context.settings.guard_refusals:
        return Verdict(Action.BLOCK, messages.refusal(loop, context.settings.guard_refusals - notes.refusals))
    run.ending, notes.stopped_because = Ending.STOPPED, messages.stop(loop, context.settings.guard_refusals)
    return Verdict(Action.STOP, notes.stopped_because)


def _verdict_after_call(context: EventContext, run: RunRow, call: ToolUse) -> Verdict:
    if (verdict := enforce_limit.verdict(context, run, can_ask=False)) is not ALLOW:
        return verdict
    return _permission(context, run, call_key(call.tool, call.input), is_duplicate=False)


def _active_loop(context: EventContext, run: RunRow | None, key: str | None, files: str | None = None) -> str | None:
    """Return the message about the current loop, if this call would continue it."""
    if not run:
        return None
    with context.rules(run) as rules:
        return rules.calls.loop if rules.calls.is_repeat(key, files) else None


def record_call(
    context: EventContext,
    run: RunRow,
    call: ToolUse,
    pending: PendingCall,
    check: CheckRun | None = None,
    *,
    tree: str | None = None,
    is_known: bool = True,
) -> list[RuleHit]:
    """Store a call that has ended, and run the rules on it.

    `tree` stands for the files after the call, if no snapshot shows them. Unless `is_known`, the call may be another
    agent's, and the loop rules skip it.
    """
    done = pending._replace(phase=Phase.DONE, writing=pending.writing and call.in_background)
    context.journal.runs.save_pending_call(context.agent, done)
    was_asked = run.state.asked.pop(pending.key, None)
    pointers = run.state.pointers if context.files.step == (pending.step or context.files.step) else ()
    if found := evidence_in(call, pointers, check.command if check and check.outcome is Outcome.FAIL else None):
        context.save_evidence(found, context.files.step)
    if call.cancelled:
        run.admitted_calls = max(run.ended_calls, run.admitted_calls - (not was_asked))
        with context.rules(run) as rules:
            rules.timed.on_call(pending.time, context.now, is_progress=not is_read_only(call))
        return []
    if was_asked:
        run.approve_extension()
    from driftctl.toolcalls.call_summary import journal_row, summarize_call

    summary, notes = summarize_call(call, context.secrets, check), run.state
    root, step = str(context.location.root), context.files.step
    stored = journal_row(call, summary, root, context.secrets, context.session, (pending.time, context.now))
    stored = stored._replace(step_before=pending.step or step, step_after=step, run=run.number)
    context.journal.calls.add(stored, check)
    if check and call.in_background and call.id:
        notes.background[call.id] = context.redacted((command_of(call.tool, call.input) or "")[:_MAX_COMMAND])
    run.ended_calls += 1
    run.admitted_calls = max(run.admitted_calls, run.ended_calls)  # The start of some calls is never reported.
    run.ending = run.ending if run.ending is Ending.STOPPED else None
    notes.first_tree = notes.first_tree or context.files.tree
    hits: list[RuleHit] = []
    with context.rules(run) as rules:
        if is_known:
            span = () if context.agent.subagent else (pending.time, context.now)
            hits = rules.on_call(summary, tree or context.files.tree, span)
        else:
            rules.messages.count_call(summary)
    if any(it.kind in REPETITION_KINDS for it in hits):
        notes.refusals = 0
    context.report(run, hits)
    return hits


def _with_hints(
    context: EventContext,
    hits: Sequence[RuleHit],
    *,
    has_new_step: bool = False,
    is_check: bool = False,
    is_due: bool = False,
) -> Verdict:
    from driftctl.guard import cost_tracking, hints

    thinking_loops = cost_tracking.collect(context, step=context.files.step if has_new_step else None)
    if is_due:
        from driftctl.guard import timed_checks

        # A client that cannot end a run would replace the call's output. Its next call is refused instead.
        if (verdict := timed_checks.after_call(context)) is not ALLOW and context.event.can_stop:
            return verdict
    return hints.hint(context, [*hits, *thinking_loops], has_new_step=has_new_step, is_check=is_check)


def _needs_snapshots(context: EventContext, call: ToolUse) -> bool:
    if not is_read_only(call):
        return True
    command = command_of(call.tool, call.input)
    return command is not None and not set(command.split()).isdisjoint(
        context.journal.runs.last_snapshot().check_programs
    )


def _pending_key(call: ToolUse) -> str:
    return call.id or call_key(call.tool, call.input) or call.tool


def _is_same_delivery(context: EventContext, call: ToolUse, pending: PendingCall) -> bool:
    return bool(call.id or context.event.stamp) and pending.stamp == context.event.stamp


def _is_new(context: EventContext, call: ToolUse) -> bool:
    """Whether the end of this call is not yet recorded. It may be delivered twice, and again with its batch."""
    pending = context.journal.runs.pending_call(context.agent.task, _pending_key(call))
    if not pending:
        return not call.cancelled
    return pending.phase is Phase.STARTED or not _is_same_delivery(context, call, pending)


def _find_subagent(context: EventContext) -> bool:
    """Attribute the call to a running subagent, for clients that do not. Return whether the choice is certain."""
    running = context.journal.runs.running_subagents(context.agent) if context.event.hides_subagents else []
    if running:
        # Spread the calls evenly, or one of them would reach the limit on the work of all.
        is_start = context.event.type is EventType.BEFORE_CALL
        context.agent = min(reversed(running), key=lambda it: it.admitted_calls if is_start else it.ended_calls).agent
    return len(running) < 2


HANDLERS = {EventType.BEFORE_CALL: _before, EventType.AFTER_CALLS: _after}

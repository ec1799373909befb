"""Before and after a tool call."""

from collections.abc import Sequence

from driftctl.guard.context import EventContext
from driftctl.model.agent_events import ALLOW, Action, Ending, EventType, Verdict
from driftctl.model.calls import Call, Check, Excerpt, RuleHit, ToolUse
from driftctl.model.findings import REPETITION_KINDS
from driftctl.model.runs import PendingCall, Phase, WatchedRun
from driftctl.storage.guard_state import Mode
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key, command_of

_STEPS_KEPT = 50
_LONGEST_CHECK = 2000


def before(context: EventContext) -> Verdict:
    call, runs = context.event.calls[0], context.journal.runs
    _find_subagent(context)
    key, writes = call_key(call.tool, call.input), _needs_snapshots(context, call)
    # A refusal rests on the files being the same, so it is worth a look at them.
    if writes or (context.mode is Mode.ENFORCE and _active_loop(context, runs.latest(context.agent), key)):
        context.snapshot()
    else:
        context.join_session()
    if context.limit:
        from driftctl.guard import enforce_limit

        enforce_limit.catch_up(context)
    alarms: list[RuleHit] = []
    with context.run() as run:
        run.notes.first_tree = run.notes.first_tree or context.files.tree
        mark = runs.mark(context.agent.task, _mark_key(call))
        is_again = bool(mark and mark.phase is not Phase.DONE and _is_same_delivery(context, call, mark))
        if context.event.fails_silently and not is_again:
            for lost in runs.unreported(context.agent, key):
                failure = ToolUse(call.tool, call.input, "it did not apply", failed=True)
                alarms += record_call(context, run, failure, lost, None)
        is_admitted = bool(is_again and mark and mark.phase is Phase.STARTED)
        if is_admitted and not context.event.can_ask:
            return ALLOW
        verdict = (
            enforce_limit.before_call(context, run, _mark_key(call), is_admitted=is_admitted)
            if context.limit
            else ALLOW
        )
        if verdict is ALLOW and not alarms:
            verdict = _permission(context, run, key, is_again=is_again)
        is_refused = verdict.action in (Action.BLOCK, Action.STOP)
        # One that waits on a question at the limit counts when it ends, because nothing is heard of a no.
        run.length += not (is_refused or is_admitted or _mark_key(call) in run.notes.asked)
        phase = Phase.REFUSED if is_refused else Phase.STARTED
        facts = (context.event.stamp, key, context.files.step, context.now, writes and not is_refused)
        runs.set_mark(context.agent, PendingCall(_mark_key(call), phase, *facts))
    return _with_hints(context, alarms) if alarms and verdict is ALLOW else verdict


def after(context: EventContext) -> Verdict:
    is_known = _find_subagent(context)
    alarms: list[RuleHit] = []
    has_hints = has_new_step = False
    verdict = ALLOW
    for call in context.event.calls:
        if not _is_new(context, call):
            continue
        mark = _started(context, call)
        steps, check = _outcome(context, call, mark)
        with context.run() as run:
            if _is_new(context, call):  # Two deliveries may race.
                if call.failed and mark.input is None and context.event.can_stop and not context.event.can_ask:
                    # The client turned it down before any hook could, which must not let it repeat for ever.
                    verdict = _verdict_after_call(context, run, call)
                alarms += record_call(context, run, call, mark, check, is_known=is_known)
            run.notes.steps = sorted({*run.notes.steps, *steps})[-_STEPS_KEPT:]
            has_new_step, has_hints = has_new_step or bool(steps), bool(run.notes.hints)
    if verdict.action is Action.STOP:
        return verdict
    return _with_hints(context, alarms, has_new_step=has_new_step) if alarms or has_hints or has_new_step else ALLOW


def _started(context: EventContext, call: ToolUse) -> PendingCall:
    """A call whose start was never reported began, for all that is known, on the last files that a hook saw."""
    runs = context.journal.runs
    mark = runs.mark(context.agent.task, _mark_key(call))
    if mark and mark.phase is Phase.STARTED:
        return mark
    return PendingCall(_mark_key(call), Phase.STARTED, "", None, runs.files().step, context.now, writing=False)


def _outcome(context: EventContext, call: ToolUse, mark: PendingCall) -> tuple[list[int], Check | None]:
    """The steps that the call made, and the check that it ran."""
    command = command_of(call.tool, call.input)
    never_ran = (call.cancelled and not call.result) or (call.failed and not mark.writing and command is None)
    if never_ran or not _needs_snapshots(context, call):
        context.join_session()
        return [], None
    from driftctl.guard.done_gate import judged_check

    last = context.snapshot(after_write=True).step
    first, step_table = mark.step or last, context.project.index.steps
    # A `driftctl watch`, or a `driftctl run` in the call itself, may have recorded its changes first.
    steps = [
        n
        for n in step_table.numbers(first)
        if context.journal.task_of(step_table.session_of(n)) in (None, context.agent.task)
    ]
    return steps, judged_check(context, call, command, first) if command and not call.cancelled else None


def _permission(context: EventContext, run: WatchedRun, key: str | None, *, is_again: bool) -> Verdict:
    notes = run.notes
    if context.mode is not Mode.RECORD and notes.stopped_because and not context.event.can_stop:
        return Verdict(Action.STOP, notes.stopped_because)
    if context.mode is not Mode.ENFORCE or not (episode := _active_loop(context, run, key, context.files.tree)):
        return ALLOW
    from driftctl.guard import messages

    if context.event.can_ask:
        return Verdict(Action.ASK, messages.question(episode))
    notes.refusals += not is_again
    if notes.refusals <= context.settings.guard_refusals:
        return Verdict(Action.BLOCK, messages.refusal(episode, context.settings.guard_refusals - notes.refusals))
    run.ending, notes.stopped_because = Ending.STOPPED, messages.stop(episode, context.settings.guard_refusals)
    return Verdict(Action.STOP, notes.stopped_because)


def _verdict_after_call(context: EventContext, run: WatchedRun, call: ToolUse) -> Verdict:
    if context.limit:
        from driftctl.guard import enforce_limit

        if (verdict := enforce_limit.verdict(context, run)) is not ALLOW:
            return verdict
    return _permission(context, run, call_key(call.tool, call.input), is_again=False)


def _active_loop(
    context: EventContext, run: WatchedRun | None, key: str | None, files: str | None = None
) -> str | None:
    """What has been repeating, if this call would repeat it."""
    if not run or not run.notes.watcher:
        return None
    from driftctl.guard.rules.call_rules import CallRules

    watcher = CallRules(context.settings, run.notes.watcher)
    return watcher.episode if watcher.is_repeat(key, files) else None


def record_call(
    context: EventContext,
    run: WatchedRun,
    call: ToolUse,
    mark: PendingCall,
    check: Check | None,
    *,
    is_known: bool = True,
) -> list[RuleHit]:
    """Records a call that has ended, and puts it to the rules. They pass over one that may be another agent's."""
    done = mark._replace(phase=Phase.DONE, stamp=context.event.stamp, writing=mark.writing and call.in_background)
    context.journal.runs.set_mark(context.agent, done)
    was_asked = run.notes.asked.pop(mark.key, None)
    if call.cancelled:
        run.length = max(run.calls, run.length - (not was_asked))
        return []
    if was_asked:
        run.approve_extension()
    from driftctl.guard.rules.call_rules import CallRules
    from driftctl.guard.rules.message_rules import MessageRules
    from driftctl.toolcalls.call_summary import observe

    seen, notes = observe(call, context.secrets, check), run.notes
    traces = Excerpt(seen.key or "", seen.input_excerpt), Excerpt(seen.result, seen.result_excerpt)
    if command_of(call.tool, call.input) is None or is_read_only(call):
        # The file that it read or wrote may be one that must never be copied.
        traces = Excerpt(seen.key or "", ""), Excerpt(seen.result, "")
    steps = mark.step or context.files.step, context.files.step
    stored = Call(context.session, mark.time, context.now - mark.time, seen.tool, *traces, call.exit_status, *steps)
    context.journal.calls.add(stored._replace(run=run.number, failed=seen.failed), check)
    if check and call.in_background and call.id:
        notes.background[call.id] = context.redacted((command_of(call.tool, call.input) or "")[:_LONGEST_CHECK])
    run.calls += 1
    run.length = max(run.length, run.calls)  # The start of some calls is never reported.
    run.ending = run.ending if run.ending is Ending.STOPPED else None
    dialogue = MessageRules(context.settings, notes.dialogue)
    watcher = CallRules(context.settings, notes.watcher, files=notes.first_tree or context.files.tree)
    dialogue.called(seen)
    alarms = watcher.process_call(seen, context.files.tree) if is_known else []
    notes.dialogue, notes.watcher = dialogue.to_json(), watcher.to_json()
    if any(it.kind in REPETITION_KINDS for it in alarms):
        notes.refusals = 0
    notes.alarm = alarms[0].message if alarms else notes.alarm
    context.report(run, alarms)
    return alarms


def _with_hints(context: EventContext, alarms: Sequence[RuleHit], *, has_new_step: bool = False) -> Verdict:
    from driftctl.guard import cost_tracking, hints

    circling = cost_tracking.collect(context, step=context.files.step if has_new_step else None)
    return hints.hint(context, [*alarms, *circling], has_new_step=has_new_step)


def _needs_snapshots(context: EventContext, call: ToolUse) -> bool:
    if not is_read_only(call):
        return True
    command = command_of(call.tool, call.input)
    return command is not None and not set(command.split()).isdisjoint(context.journal.runs.files().check_programs)


def _mark_key(call: ToolUse) -> str:
    return call.id or call_key(call.tool, call.input) or call.tool


def _is_same_delivery(context: EventContext, call: ToolUse, mark: PendingCall) -> bool:
    return bool(call.id or context.event.stamp) and mark.stamp == context.event.stamp


def _is_new(context: EventContext, call: ToolUse) -> bool:
    """Whether the end of this call is news. It may come twice, and again with the rest of its batch."""
    mark = context.journal.runs.mark(context.agent.task, _mark_key(call))
    if not mark:
        return not call.cancelled
    return mark.phase is Phase.STARTED or not _is_same_delivery(context, call, mark)


def _find_subagent(context: EventContext) -> bool:
    """Whether it is known whose call this is. With several subagents at work, such a client does not tell."""
    running = context.journal.runs.running_subagents(context.agent) if context.event.hides_subagents else []
    if running:
        # Their calls are shared out evenly, or one of them would reach the limit on the work of all.
        is_start = context.event.type is EventType.BEFORE_CALL
        context.agent = min(reversed(running), key=lambda it: it.length if is_start else it.calls).agent
    return len(running) < 2

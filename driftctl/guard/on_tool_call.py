"""Before and after a tool call."""

from collections.abc import Sequence

from driftctl.guard.context import Watch
from driftctl.model.agent_events import ALLOW, Action, Ending, Moment, Verdict
from driftctl.model.calls import Alarm, Call, Check, ToolUse, Trace
from driftctl.model.findings import Kind
from driftctl.model.runs import Mark, Phase, WatchedRun
from driftctl.storage.guard_state import Mode
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key, command_of

_REPETITIONS = (Kind.LOOP, Kind.NEAR_REPEAT, Kind.CYCLE)
_STEPS_KEPT = 50
_LONGEST_CHECK = 2000


def before(watch: Watch) -> Verdict:
    call, runs = watch.event.calls[0], watch.journal.runs
    _find_subagent(watch)
    key, writes = call_key(call.tool, call.input), _needs_snapshots(watch, call)
    # A refusal rests on the files being the same, so it is worth a look at them.
    if writes or (watch.mode is Mode.ENFORCE and _episode(watch, runs.latest(watch.agent), key)):
        watch.snapshot()
    else:
        watch.join_session()
    if watch.limit:
        from driftctl.guard import enforce_limit

        enforce_limit.catch_up(watch)
    alarms: list[Alarm] = []
    with watch.run() as run:
        run.notes.first_tree = run.notes.first_tree or watch.files.tree
        mark = runs.mark(watch.agent.task, _mark_key(call))
        is_again = bool(mark and mark.phase is not Phase.DONE and _is_same_delivery(watch, call, mark))
        if watch.event.fails_silently and not is_again:
            for lost in runs.unreported(watch.agent, key):
                failure = ToolUse(call.tool, call.input, "it did not apply", failed=True)
                alarms += count(watch, run, failure, lost, None)
        is_admitted = bool(is_again and mark and mark.phase is Phase.STARTED)
        if is_admitted and not watch.event.can_ask:
            return ALLOW
        verdict = (
            enforce_limit.before_call(watch, run, _mark_key(call), is_admitted=is_admitted) if watch.limit else ALLOW
        )
        if verdict is ALLOW and not alarms:
            verdict = _permission(watch, run, key, is_again=is_again)
        is_refused = verdict.action in (Action.BLOCK, Action.STOP)
        # One that waits on a question at the limit counts when it ends, because nothing is heard of a no.
        run.length += not (is_refused or is_admitted or _mark_key(call) in run.notes.asked)
        phase = Phase.REFUSED if is_refused else Phase.STARTED
        facts = (watch.event.stamp, key, watch.files.step, watch.now, writes and not is_refused)
        runs.set_mark(watch.agent, Mark(_mark_key(call), phase, *facts))
    return _advised(watch, alarms) if alarms and verdict is ALLOW else verdict


def after(watch: Watch) -> Verdict:
    is_known = _find_subagent(watch)
    alarms: list[Alarm] = []
    has_hints = has_new_step = False
    verdict = ALLOW
    for call in watch.event.calls:
        if not _is_unheard(watch, call):
            continue
        mark = _started(watch, call)
        steps, check = _outcome(watch, call, mark)
        with watch.run() as run:
            if _is_unheard(watch, call):  # Two deliveries may race.
                if call.failed and mark.input is None and watch.event.can_stop and not watch.event.can_ask:
                    # The client turned it down before any hook could, which must not let it repeat for ever.
                    verdict = _in_hindsight(watch, run, call)
                alarms += count(watch, run, call, mark, check, is_known=is_known)
            run.notes.steps = sorted({*run.notes.steps, *steps})[-_STEPS_KEPT:]
            has_new_step, has_hints = has_new_step or bool(steps), bool(run.notes.hints)
    if verdict.action is Action.STOP:
        return verdict
    return _advised(watch, alarms, has_new_step=has_new_step) if alarms or has_hints or has_new_step else ALLOW


def _started(watch: Watch, call: ToolUse) -> Mark:
    """A call whose start was never reported began, for all that is known, on the last files that a hook saw."""
    runs = watch.journal.runs
    mark = runs.mark(watch.agent.task, _mark_key(call))
    if mark and mark.phase is Phase.STARTED:
        return mark
    return Mark(_mark_key(call), Phase.STARTED, "", None, runs.files().step, watch.now, writing=False)


def _outcome(watch: Watch, call: ToolUse, mark: Mark) -> tuple[list[int], Check | None]:
    """The steps that the call made, and the check that it ran."""
    command = command_of(call.tool, call.input)
    never_ran = (call.cancelled and not call.result) or (call.failed and not mark.writing and command is None)
    if never_ran or not _needs_snapshots(watch, call):
        watch.join_session()
        return [], None
    from driftctl.guard.done_gate import judged_check

    last = watch.snapshot(after_write=True).step
    first, ledger = mark.step or last, watch.project.index.ledger
    # A `driftctl watch`, or a `driftctl run` in the call itself, may have recorded its changes first.
    steps = [
        n for n in ledger.numbers(first) if watch.journal.task_of(ledger.session_of(n)) in (None, watch.agent.task)
    ]
    return steps, judged_check(watch, call, command, first) if command and not call.cancelled else None


def _permission(watch: Watch, run: WatchedRun, key: str | None, *, is_again: bool) -> Verdict:
    notes = run.notes
    if watch.mode is not Mode.RECORD and notes.stopped_because and not watch.event.can_stop:
        return Verdict(Action.STOP, notes.stopped_because)
    if watch.mode is not Mode.ENFORCE or not (episode := _episode(watch, run, key, watch.files.tree)):
        return ALLOW
    from driftctl.guard import messages

    if watch.event.can_ask:
        return Verdict(Action.ASK, messages.question(episode))
    notes.refusals += not is_again
    if notes.refusals <= watch.settings.guard_refusals:
        return Verdict(Action.BLOCK, messages.refusal(episode, watch.settings.guard_refusals - notes.refusals))
    run.ending, notes.stopped_because = Ending.STOPPED, messages.stop(episode, watch.settings.guard_refusals)
    return Verdict(Action.STOP, notes.stopped_because)


def _in_hindsight(watch: Watch, run: WatchedRun, call: ToolUse) -> Verdict:
    if watch.limit:
        from driftctl.guard import enforce_limit

        if (verdict := enforce_limit.verdict(watch, run)) is not ALLOW:
            return verdict
    return _permission(watch, run, call_key(call.tool, call.input), is_again=False)


def _episode(watch: Watch, run: WatchedRun | None, key: str | None, files: str | None = None) -> str | None:
    """What has been repeating, if this call would repeat it."""
    if not run or not run.notes.watcher:
        return None
    from driftctl.guard.rules.call_rules import Watcher

    watcher = Watcher(watch.settings, run.notes.watcher)
    return watcher.episode if watcher.is_repeat(key, files) else None


def count(
    watch: Watch, run: WatchedRun, call: ToolUse, mark: Mark, check: Check | None, *, is_known: bool = True
) -> list[Alarm]:
    """Records a call that has ended, and puts it to the rules. They pass over one that may be another agent's."""
    done = mark._replace(phase=Phase.DONE, stamp=watch.event.stamp, writing=mark.writing and call.in_background)
    watch.journal.runs.set_mark(watch.agent, done)
    was_asked = run.notes.asked.pop(mark.key, None)
    if call.cancelled:
        run.length = max(run.calls, run.length - (not was_asked))
        return []
    if was_asked:
        run.let_go()
    from driftctl.guard.rules.call_rules import Watcher
    from driftctl.guard.rules.message_rules import Dialogue
    from driftctl.toolcalls.call_summary import observe

    seen, notes = observe(call, watch.secrets, check), run.notes
    traces = Trace(seen.key or "", seen.input_excerpt), Trace(seen.result, seen.result_excerpt)
    if command_of(call.tool, call.input) is None or is_read_only(call):
        # The file that it read or wrote may be one that must never be copied.
        traces = Trace(seen.key or "", ""), Trace(seen.result, "")
    steps = mark.step or watch.files.step, watch.files.step
    stored = Call(watch.session, mark.time, watch.now - mark.time, seen.tool, *traces, call.exit_status, *steps)
    watch.journal.calls.add(stored._replace(run=run.number, failed=seen.failed), check)
    if check and call.in_background and call.id:
        notes.background[call.id] = watch.redacted((command_of(call.tool, call.input) or "")[:_LONGEST_CHECK])
    run.calls += 1
    run.length = max(run.length, run.calls)  # The start of some calls is never reported.
    run.ending = run.ending if run.ending is Ending.STOPPED else None
    dialogue = Dialogue(watch.settings, notes.dialogue)
    watcher = Watcher(watch.settings, notes.watcher, files=notes.first_tree or watch.files.tree)
    dialogue.called(seen)
    alarms = watcher.see(seen, watch.files.tree) if is_known else []
    notes.dialogue, notes.watcher = dialogue.to_json(), watcher.to_json()
    if any(it.kind in _REPETITIONS for it in alarms):
        notes.refusals = 0
    notes.alarm = alarms[0].message if alarms else notes.alarm
    watch.report(run, alarms)
    return alarms


def _advised(watch: Watch, alarms: Sequence[Alarm], *, has_new_step: bool = False) -> Verdict:
    from driftctl.guard import cost_tracking, hints

    circling = cost_tracking.collect(watch, step=watch.files.step if has_new_step else None)
    return hints.hint(watch, [*alarms, *circling], has_new_step=has_new_step)


def _needs_snapshots(watch: Watch, call: ToolUse) -> bool:
    if not is_read_only(call):
        return True
    command = command_of(call.tool, call.input)
    return command is not None and not set(command.split()).isdisjoint(watch.journal.runs.files().check_programs)


def _mark_key(call: ToolUse) -> str:
    return call.id or call_key(call.tool, call.input) or call.tool


def _is_same_delivery(watch: Watch, call: ToolUse, mark: Mark) -> bool:
    return bool(call.id or watch.event.stamp) and mark.stamp == watch.event.stamp


def _is_unheard(watch: Watch, call: ToolUse) -> bool:
    """Whether the end of this call is news. It may come twice, and again with the rest of its batch."""
    mark = watch.journal.runs.mark(watch.agent.task, _mark_key(call))
    if not mark:
        return not call.cancelled
    return mark.phase is Phase.STARTED or not _is_same_delivery(watch, call, mark)


def _find_subagent(watch: Watch) -> bool:
    """Whether it is known whose call this is. With several subagents at work, such a client does not tell."""
    running = watch.journal.runs.running_subagents(watch.agent) if watch.event.hides_subagents else []
    if running:
        # Their calls are shared out evenly, or one of them would reach the limit on the work of all.
        is_start = watch.event.moment is Moment.BEFORE_CALL
        watch.agent = min(reversed(running), key=lambda it: it.length if is_start else it.calls).agent
    return len(running) < 2

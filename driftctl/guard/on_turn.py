"""The end of a command that was put into the background.

Reasoning, from a client that passes it on as it streams.

All that is not a call: sessions, prompts, reasoning, subagents and stops.
"""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from driftctl.guard import cost_tracking, done_gate, hints, messages
from driftctl.guard.context import Watch
from driftctl.guard.done_gate import judged_check
from driftctl.guard.rules.message_rules import Dialogue
from driftctl.guard.rules.thinking_loop import in_stream
from driftctl.model.agent_events import ALLOW, Action, Ending, Moment, Verdict
from driftctl.model.calls import Alarm, Call, Trace
from driftctl.model.findings import Kind, Severity
from driftctl.model.runs import Notes, WatchedRun
from driftctl.storage.guard_state import Mode
from driftctl.text.words import content_words, shortened
from driftctl.toolcalls.excerpts import digest, result_trace


def end(watch: Watch) -> Verdict:
    """It was counted when it began. Only now can it be evidence, for the files that it began on."""
    call, journal = watch.event.calls[0], watch.journal
    mark, known = journal.runs.mark(watch.agent.task, call.id), journal.runs.latest(watch.agent)
    if not mark or not mark.writing or not known:
        return ALLOW
    steps = mark.step, watch.snapshot(after_write=True).step
    command = known.notes.background.get(call.id)
    check = judged_check(watch, call, command, mark.step) if command else None
    with watch.run() as run:
        journal.runs.set_mark(watch.agent, mark._replace(writing=False))
        if run.notes.background.pop(call.id, None) and check:
            traces = Trace(mark.input or "", check.command), result_trace(call.result, watch.secrets)
            ended = Call(watch.session, mark.time, watch.now - mark.time, call.tool, *traces, call.exit_status, *steps)
            journal.calls.finish(ended._replace(run=run.number, failed=bool(call.failed)), check)
    return ALLOW


def judge(watch: Watch) -> Verdict:
    """The event has the block so far. Between two calls there is one warning, and one finding."""
    text = watch.redacted(watch.event.text)
    streaming = in_stream(text, watch.settings)
    if not streaming and watch.event.is_partial:
        return ALLOW
    watch.join_session()
    with watch.run() as run:
        alarms = [streaming] if streaming else []
        if not watch.event.is_partial and run.notes.is_news(digest(text, str(run.calls))):
            dialogue = Dialogue(watch.settings, run.notes.dialogue)
            alarms += dialogue.thought(text)
            run.notes.dialogue = dialogue.to_json()
        if is_news := bool(alarms) and run.notes.is_news(f"reasoning after {run.calls}"):
            watch.report(run, alarms[:1])
        elif streaming and streaming.severity is Severity.ERROR and watch.mode is Mode.ENFORCE:
            run.ending = Ending.STOPPED
            return Verdict(Action.STOP, messages.signed(f"The run is stopped: {streaming.message}."))
    if not is_news or watch.mode is Mode.RECORD:
        return ALLOW
    return Verdict(Action.HINT, messages.signed(messages.fact(alarms[0].kind, alarms[0].message)))


_LONGEST_REQUEST = 4000
_WORDS_TO_JUDGE = 3
"""A subagent or task that says less, such as "done", cannot be held against the goal."""


def _session_start(watch: Watch) -> Verdict:
    moment = watch.event.moment
    watch.snapshot(thorough=moment is not Moment.COMPACTED)
    if moment is Moment.SESSION_RESUMED:
        cost_tracking.pass_over_history(watch)
    if watch.mode is Mode.RECORD:
        return ALLOW
    if watch.settings.guard_brief:
        return Verdict(Action.HINT, messages.signed(session_brief(watch)))
    # A session that starts afresh has no request yet, and no use for an earlier one.
    goal = hints.written_goal(watch) if moment is Moment.SESSION_START else watch.goal
    return Verdict(Action.HINT, messages.signed(messages.whole_goal(goal))) if goal else ALLOW


def session_brief(watch: Watch) -> str:
    """The same all through a session, so that the model's cache of it holds."""
    from driftctl.guard.brief import brief
    from driftctl.guard.brief_text import brief_lines

    known = watch.journal.runs.latest(watch.agent)
    if known and known.notes.brief and known.notes.brief[0] == watch.session:
        return known.notes.brief[1]
    text = watch.redacted("\n".join(brief_lines(brief(watch.project))))
    with watch.run() as run:
        run.notes.brief = watch.session, text
    return text


def _prompt(watch: Watch) -> Verdict:
    runs, agent, text = watch.journal.runs, watch.agent, watch.event.text
    mark = digest(text)
    with watch.project.locked():  # Two deliveries may race.
        last = runs.latest(agent)
        is_unused = bool(last and not last.calls and not last.length and not last.ending)
        is_again = bool(last and is_unused and last.notes.prompt == mark)
        runs.end_calls(agent)
        request = watch.redacted(text[: 4 * _LONGEST_REQUEST]).strip()[:_LONGEST_REQUEST] or "(no text)"
        watch.snapshot(request=None if is_again else request)
        if last and not is_unused and last.ending is not Ending.FINISHED:
            cost_tracking.collect(watch)  # No hook told of its end, and its last replies are not the new run's.
        with watch.journal.db.transaction():
            _close_hidden_subagents(watch)
            if last and not is_again and (last.notes.prompt or not is_unused):
                runs.close(last)
                runs.start(agent, watch.session, watch.files.step, watch.now)
            with watch.run() as run:
                kept = last.notes if last else Notes()
                run.notes = Notes({"dialogue": kept.dialogue, "brief": kept.brief, "hints": kept.hints, "prompt": mark})
                run.session, run.first_step = watch.session, watch.files.step
    return hints.hint(watch) if run.notes.hints else ALLOW


def _stop(watch: Watch) -> Verdict:
    event, runs = watch.event, watch.journal.runs
    watch.snapshot()
    with watch.run() as run:
        first_step = run.first_step
        runs.end_calls(watch.agent)
        _close_hidden_subagents(watch)
        if not event.is_partial:
            runs.end_writes(watch.agent.task)
    cost_tracking.collect(watch)
    if event.is_partial:
        return ALLOW
    armed = watch.switches.gate_for(watch.session)
    is_judged = armed or Kind.UNVERIFIED_DONE not in watch.settings.rules_off
    unverified = done_gate.unverified(watch, first_step) if is_judged else None
    losses = hints.losses_since(watch, first_step)
    with watch.run() as run:
        mark = digest(event.text, str((event.was_sent_back, run.calls, watch.files.step)))
        if run.notes.stop == mark:
            return ALLOW
        run.notes.stop = mark
        objections = {}
        alarms, latest_claims = done_gate.judge_message(watch, run, event.text)
        watch.report(run, alarms)
        doubts = [it for it in watch.raised if it.kind in (Kind.UNBACKED_CLAIMS, Kind.PHANTOM_REFERENCE)]
        if alarms and watch.mode is Mode.ENFORCE:
            objections["claims"] = messages.verify_claims([it.message for it in alarms], latest_claims)
        if unverified:
            severity = Severity.WARNING if armed else Severity.NOTE
            if run.notes.is_news(f"unverified at {watch.files.step}"):
                watch.report(run, [Alarm(Kind.UNVERIFIED_DONE, severity, 0, unverified.message)], unverified.since)
            if armed:
                goal = armed.goal or (messages.whole_goal(watch.goal) if watch.goal else "")
                objections["gate"] = messages.unverified(unverified.message, goal)
        if reason := _sent_back(watch, run, objections):
            return Verdict(Action.BLOCK, reason)
        run.ending = run.ending or Ending.FINISHED
        notice = hints.closing_notice(watch, run, [*losses, *doubts])
    if run.cut_short and not event.can_stop:  # Only the model has seen the refusals.
        from driftctl.guard import enforce_limit

        notice = "\n".join(filter(None, (enforce_limit.notice(run), notice)))
    if armed and unverified and watch.mode is not Mode.RECORD:
        notice = "\n".join(filter(None, (notice, messages.signed(f"The work is not verified: {unverified.message}."))))
    return Verdict(notice=notice)


def _sent_back(watch: Watch, run: WatchedRun, objections: Mapping[str, str]) -> str | None:
    """Each ground serves once in a run, whatever the client says: some would obey for ever."""
    fresh = {ground: text for ground, text in objections.items() if ground not in run.notes.sent_back}
    if not fresh or watch.event.was_sent_back or watch.mode is Mode.RECORD or run.ending is Ending.STOPPED:
        return None
    run.notes.sent_back += fresh
    return messages.signed(*fresh.values())


def _session_end(watch: Watch) -> Verdict:
    """Clients give this hook a second or so, which is no time for a snapshot."""
    if not watch.location.has_store or not (latest := watch.journal.latest_session(watch.agent.task)):
        return ALLOW
    watch.session, watch.files = latest.session, watch.journal.runs.files()
    runs = watch.journal.runs
    with watch.journal.db.transaction():  # Not by `watch.run`: to quit after a night's pause is no sign of work.
        if (run := runs.latest(watch.agent)) and not run.ending:
            run.ending = Ending.INTERRUPTED
            runs.save(run, watch.now)
        runs.end_writes(watch.agent.task)
        for subagent in runs.running_subagents(watch.agent):
            runs.close(subagent)
    cost_tracking.collect(watch)
    watch.journal.end_session(watch.session)
    return ALLOW


def _subagent_start(watch: Watch) -> Verdict:
    watch.join_session()
    runs = watch.journal.runs
    with watch.journal.db.transaction():
        if not (last := runs.latest(watch.agent)) or last.ending:
            runs.start(watch.agent, watch.session, watch.files.step, watch.now)
    return ALLOW


def _subagent_stop(watch: Watch) -> Verdict:
    watch.join_session()
    cost_tracking.collect(watch)
    settings, agent, runs = watch.settings, watch.agent, watch.journal.runs
    with watch.run() as run:
        if run.ending is Ending.FINISHED:
            return ALLOW
    paths = [it.path for step in run.notes.steps for it in watch.project.index.ledger.changes(step)]
    is_strict, is_exempt = (
        any(fnmatchcase(agent.subagent_type, it) for it in patterns)
        for patterns in (settings.guard_strict_subagents, settings.guard_exempt_subagents)
    )
    is_untraced = (is_strict or not is_exempt) and _is_untraced(watch, " ".join((watch.event.text, *paths)))
    fact = messages.untraced(f"The work of the subagent {agent.subagent_type}".strip())
    with watch.run() as run:
        if is_untraced and is_strict and watch.goal:
            objection = (
                f"Your work traces to nothing in the goal. Say how it serves it.\n{messages.whole_goal(watch.goal)}"
            )
            if reason := _sent_back(watch, run, {"goal": objection}):
                return Verdict(Action.BLOCK, reason)
        run.ending, run.notes = run.ending or Ending.FINISHED, Notes()
        runs.end_calls(agent)
    return _tell_parent(watch, fact) if is_untraced else ALLOW


def _task_done(watch: Watch) -> Verdict:
    watch.join_session()
    if not _is_untraced(watch, watch.event.text):
        return ALLOW
    subject = shortened(watch.redacted(watch.event.text.partition("\n")[0]), 100)
    return _tell_parent(watch, messages.untraced(f'The finished task "{subject}"'))


def _is_untraced(watch: Watch, work: str) -> bool:
    """Whether it has no word in common with the written goal, nor with anything that the user asked for."""
    words = content_words(work).keys()
    if watch.mode is Mode.RECORD or len(words) < _WORDS_TO_JUDGE or not (goal := hints.written_goal(watch)):
        return False
    asked = [it.text for it in watch.journal.requests() if it.session == watch.session]
    wanted = [goal.text, *(it.text for it in goal.requirements), *goal.scope, *goal.done_when, *asked]
    return words.isdisjoint(content_words(" ".join(wanted)))


def _tell_parent(watch: Watch, fact: str) -> Verdict:
    """No client passes on a hint from these hooks, so it waits for the next call."""
    with watch.run(watch.agent.parent) as run:
        if not run.notes.is_news(digest(watch.agent.subagent, fact)):
            return ALLOW
        run.notes.hints = [*run.notes.hints[-2:], fact]
    return Verdict(notice=messages.signed(fact))


def _close_hidden_subagents(watch: Watch) -> None:
    """One that was denied or cancelled has no stop, and would be given all of its parent's calls."""
    for run in watch.journal.runs.running_subagents(watch.agent) if watch.event.hides_subagents else ():
        watch.journal.runs.close(run)


HANDLERS: Mapping[Moment, Callable[[Watch], Verdict]] = {
    **dict.fromkeys((Moment.SESSION_START, Moment.SESSION_RESUMED, Moment.COMPACTED), _session_start),
    Moment.PROMPT: _prompt,
    Moment.BACKGROUND_END: end,
    Moment.REASONING: judge,
    Moment.SUBAGENT_START: _subagent_start,
    Moment.SUBAGENT_STOP: _subagent_stop,
    Moment.TASK_DONE: _task_done,
    Moment.STOP: _stop,
    Moment.SESSION_END: _session_end,
}

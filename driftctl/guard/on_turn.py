"""The end of a command that was put into the background.

Reasoning, from a client that passes it on as it streams.

All that is not a call: sessions, prompts, reasoning, subagents and stops.
"""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from driftctl.guard import cost_tracking, done_gate, hints, messages
from driftctl.guard.context import EventContext
from driftctl.guard.done_gate import judged_check
from driftctl.guard.rules.message_rules import MessageRules
from driftctl.guard.rules.thinking_loop import in_stream
from driftctl.model.agent_events import ALLOW, Action, Ending, EventType, Verdict
from driftctl.model.calls import Call, Excerpt, RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.model.runs import RunState, WatchedRun
from driftctl.storage.guard_state import Mode
from driftctl.text.phrases import shortened
from driftctl.text.words import content_words
from driftctl.toolcalls.excerpts import digest, result_trace


def end(context: EventContext) -> Verdict:
    """It was counted when it began. Only now can it be evidence, for the files that it began on."""
    call, journal = context.event.calls[0], context.journal
    mark, known = journal.runs.mark(context.agent.task, call.id), journal.runs.latest(context.agent)
    if not mark or not mark.writing or not known:
        return ALLOW
    steps = mark.step, context.snapshot(after_write=True).step
    command = known.notes.background.get(call.id)
    check = judged_check(context, call, command, mark.step) if command else None
    with context.run() as run:
        journal.runs.set_mark(context.agent, mark._replace(writing=False))
        if run.notes.background.pop(call.id, None) and check:
            traces = Excerpt(mark.input or "", check.command), result_trace(call.result, context.secrets)
            ended = Call(
                context.session, mark.time, context.now - mark.time, call.tool, *traces, call.exit_status, *steps
            )
            journal.calls.finish(ended._replace(run=run.number, failed=bool(call.failed)), check)
    return ALLOW


def judge(context: EventContext) -> Verdict:
    """The event has the block so far. Between two calls there is one warning, and one finding."""
    text = context.redacted(context.event.text)
    streaming = in_stream(text, context.settings)
    if not streaming and context.event.is_partial:
        return ALLOW
    context.join_session()
    with context.run() as run:
        alarms = [streaming] if streaming else []
        if not context.event.is_partial and run.notes.first_time(digest(text, str(run.calls))):
            dialogue = MessageRules(context.settings, run.notes.dialogue)
            alarms += dialogue.check_reasoning(text)
            run.notes.dialogue = dialogue.to_json()
        if is_news := bool(alarms) and run.notes.first_time(f"reasoning after {run.calls}"):
            context.report(run, alarms[:1])
        elif streaming and streaming.severity is Severity.ERROR and context.mode is Mode.ENFORCE:
            run.ending = Ending.STOPPED
            return Verdict(Action.STOP, messages.with_prefix(f"The run is stopped: {streaming.message}."))
    if not is_news or context.mode is Mode.RECORD:
        return ALLOW
    return Verdict(Action.HINT, messages.with_prefix(messages.fact(alarms[0].kind, alarms[0].message)))


_WORDS_TO_JUDGE = 3
"""A subagent or task that says less, such as "done", cannot be held against the goal."""


def _session_start(context: EventContext) -> Verdict:
    moment = context.event.type
    context.snapshot(thorough=moment is not EventType.COMPACTED)
    if moment is EventType.SESSION_RESUMED:
        cost_tracking.pass_over_history(context)
    if context.mode is Mode.RECORD:
        return ALLOW
    if context.settings.guard_brief:
        return Verdict(Action.HINT, messages.with_prefix(session_brief(context)))
    # A session that starts afresh has no request yet, and no use for an earlier one.
    goal = hints.written_goal(context) if moment is EventType.SESSION_START else context.goal
    return Verdict(Action.HINT, messages.with_prefix(messages.whole_goal(goal))) if goal else ALLOW


def session_brief(context: EventContext) -> str:
    """The same all through a session, so that the model's cache of it holds."""
    from driftctl.guard.brief import brief
    from driftctl.guard.brief_text import brief_lines

    known = context.journal.runs.latest(context.agent)
    if known and known.notes.brief and known.notes.brief[0] == context.session:
        return known.notes.brief[1]
    text = context.redacted("\n".join(brief_lines(brief(context.project))))
    with context.run() as run:
        run.notes.brief = context.session, text
    return text


def _prompt(context: EventContext) -> Verdict:
    runs, agent, text = context.journal.runs, context.agent, context.event.text
    mark = digest(text)
    with context.project.locked():  # Two deliveries may race.
        last = runs.latest(agent)
        is_unused = bool(last and not last.calls and not last.length and not last.ending)
        is_again = bool(last and is_unused and last.notes.prompt == mark)
        runs.end_calls(agent)
        context.snapshot(request=None if is_again else text.strip() or "(no text)")
        if last and not is_unused and last.ending is not Ending.FINISHED:
            cost_tracking.collect(context)  # No hook told of its end, and its last replies are not the new run's.
        with context.journal.db.transaction():
            _close_hidden_subagents(context)
            if last and not is_again and (last.notes.prompt or not is_unused):
                runs.close(last)
                runs.start(agent, context.session, context.files.step, context.now)
            with context.run() as run:
                kept = last.notes if last else RunState()
                run.notes = RunState(
                    {"dialogue": kept.dialogue, "brief": kept.brief, "hints": kept.hints, "prompt": mark}
                )
                run.session, run.first_step = context.session, context.files.step
    return hints.hint(context) if run.notes.hints else ALLOW


def _stop(context: EventContext) -> Verdict:
    event, runs = context.event, context.journal.runs
    context.snapshot()
    with context.run() as run:
        first_step = run.first_step
        runs.end_calls(context.agent)
        _close_hidden_subagents(context)
        if not event.is_partial:
            runs.end_writes(context.agent.task)
    cost_tracking.collect(context)
    if event.is_partial:
        return ALLOW
    armed = context.switches.gate_for(context.session)
    is_judged = armed or Kind.UNVERIFIED_DONE not in context.settings.rules_off
    unverified = done_gate.unverified(context, first_step) if is_judged else None
    losses = hints.losses_since(context, first_step)
    with context.run() as run:
        mark = digest(event.text, str((event.was_sent_back, run.calls, context.files.step)))
        if run.notes.stop == mark:
            return ALLOW
        run.notes.stop = mark
        objections = {}
        alarms, latest_claims = done_gate.judge_message(context, run, event.text)
        context.report(run, alarms)
        doubts = [it for it in context.raised if it.kind in (Kind.UNBACKED_CLAIMS, Kind.PHANTOM_REFERENCE)]
        if alarms and context.mode is Mode.ENFORCE:
            objections["claims"] = messages.verify_claims([it.message for it in alarms], latest_claims)
        if unverified:
            severity = Severity.WARNING if armed else Severity.NOTE
            if run.notes.first_time(f"unverified at {context.files.step}"):
                context.report(run, [RuleHit(Kind.UNVERIFIED_DONE, severity, 0, unverified.message)], unverified.since)
            if armed:
                goal = armed.goal or (messages.whole_goal(context.goal) if context.goal else "")
                objections["gate"] = messages.unverified(unverified.message, goal)
        if reason := _block_stop_reason(context, run, objections):
            return Verdict(Action.BLOCK, reason)
        run.ending = run.ending or Ending.FINISHED
        notice = hints.closing_notice(context, run, [*losses, *doubts])
    if run.cut_short and not event.can_stop:  # Only the model has seen the refusals.
        from driftctl.guard import enforce_limit

        notice = "\n".join(filter(None, (enforce_limit.notice(run), notice)))
    if armed and unverified and context.mode is not Mode.RECORD:
        notice = "\n".join(
            filter(None, (notice, messages.with_prefix(f"The work is not verified: {unverified.message}.")))
        )
    return Verdict(notice=notice)


def _block_stop_reason(context: EventContext, run: WatchedRun, objections: Mapping[str, str]) -> str | None:
    """Each ground serves once in a run, whatever the client says: some would obey for ever."""
    fresh = {ground: text for ground, text in objections.items() if ground not in run.notes.sent_back}
    if not fresh or context.event.was_sent_back or context.mode is Mode.RECORD or run.ending is Ending.STOPPED:
        return None
    run.notes.sent_back += fresh
    return messages.with_prefix(*fresh.values())


def _session_end(context: EventContext) -> Verdict:
    """Clients give this hook a second or so, which is no time for a snapshot."""
    if not context.location.has_store or not (latest := context.journal.latest_session(context.agent.task)):
        return ALLOW
    context.session, context.files = latest.session, context.journal.runs.files()
    runs = context.journal.runs
    with context.journal.db.transaction():  # Not by `watch.run`: to quit after a night's pause is no sign of work.
        if (run := runs.latest(context.agent)) and not run.ending:
            run.ending = Ending.INTERRUPTED
            runs.save(run, context.now)
        runs.end_writes(context.agent.task)
        for subagent in runs.running_subagents(context.agent):
            runs.close(subagent)
    cost_tracking.collect(context)
    context.journal.end_session(context.session)
    return ALLOW


def _subagent_start(context: EventContext) -> Verdict:
    context.join_session()
    runs = context.journal.runs
    with context.journal.db.transaction():
        if not (last := runs.latest(context.agent)) or last.ending:
            runs.start(context.agent, context.session, context.files.step, context.now)
    return ALLOW


def _subagent_stop(context: EventContext) -> Verdict:
    context.join_session()
    cost_tracking.collect(context)
    settings, agent, runs = context.settings, context.agent, context.journal.runs
    with context.run() as run:
        if run.ending is Ending.FINISHED:
            return ALLOW
    paths = [it.path for step in run.notes.steps for it in context.project.index.steps.changes(step)]
    is_strict, is_exempt = (
        any(fnmatchcase(agent.subagent_type, it) for it in patterns)
        for patterns in (settings.guard_strict_subagents, settings.guard_exempt_subagents)
    )
    is_untraced = (is_strict or not is_exempt) and _is_off_goal(context, " ".join((context.event.text, *paths)))
    fact = messages.untraced(f"The work of the subagent {agent.subagent_type}".strip())
    with context.run() as run:
        if is_untraced and is_strict and context.goal:
            objection = (
                f"Your work traces to nothing in the goal. Say how it serves it.\n{messages.whole_goal(context.goal)}"
            )
            if reason := _block_stop_reason(context, run, {"goal": objection}):
                return Verdict(Action.BLOCK, reason)
        run.ending, run.notes = run.ending or Ending.FINISHED, RunState()
        runs.end_calls(agent)
    return _tell_parent(context, fact) if is_untraced else ALLOW


def _task_done(context: EventContext) -> Verdict:
    context.join_session()
    if not _is_off_goal(context, context.event.text):
        return ALLOW
    subject = shortened(context.redacted(context.event.text.partition("\n")[0]), 100)
    return _tell_parent(context, messages.untraced(f'The finished task "{subject}"'))


def _is_off_goal(context: EventContext, work: str) -> bool:
    """Whether it has no word in common with the written goal, nor with anything that the user asked for."""
    words = content_words(work).keys()
    if context.mode is Mode.RECORD or len(words) < _WORDS_TO_JUDGE or not (goal := hints.written_goal(context)):
        return False
    asked = [it.text for it in context.journal.requests() if it.session == context.session]
    wanted = [goal.text, *(it.text for it in goal.requirements), *goal.scope, *goal.done_when, *asked]
    return words.isdisjoint(content_words(" ".join(wanted)))


def _tell_parent(context: EventContext, fact: str) -> Verdict:
    """No client passes on a hint from these hooks, so it waits for the next call."""
    with context.run(context.agent.parent) as run:
        if not run.notes.first_time(digest(context.agent.subagent, fact)):
            return ALLOW
        run.notes.hints = [*run.notes.hints[-2:], fact]
    return Verdict(notice=messages.with_prefix(fact))


def _close_hidden_subagents(context: EventContext) -> None:
    """One that was denied or cancelled has no stop, and would be given all of its parent's calls."""
    for run in context.journal.runs.running_subagents(context.agent) if context.event.hides_subagents else ():
        context.journal.runs.close(run)


HANDLERS: Mapping[EventType, Callable[[EventContext], Verdict]] = {
    **dict.fromkeys((EventType.SESSION_START, EventType.SESSION_RESUMED, EventType.COMPACTED), _session_start),
    EventType.PROMPT: _prompt,
    EventType.BACKGROUND_END: end,
    EventType.REASONING: judge,
    EventType.SUBAGENT_START: _subagent_start,
    EventType.SUBAGENT_STOP: _subagent_stop,
    EventType.TASK_DONE: _task_done,
    EventType.STOP: _stop,
    EventType.SESSION_END: _session_end,
}

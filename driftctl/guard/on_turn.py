"""Handling the events that are not tool calls: sessions, prompts, reasoning, subagents and background commands."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from driftctl.drift.goal_timeline import latest_request
from driftctl.guard import cost_tracking, hints, messages
from driftctl.guard.context import MAX_STORED_TEXT, EventContext
from driftctl.guard.done_gate import check_in_call
from driftctl.guard.on_stop import close_hidden_subagents, end_run, interrupted, send_back_reason, stop
from driftctl.guard.rules.thinking_loop import in_stream
from driftctl.model.agent_events import ALLOW, Action, Agent, Ending, EventType, Verdict
from driftctl.model.calls import Call, Excerpt
from driftctl.model.findings import Severity
from driftctl.model.prompts import EvidenceSource
from driftctl.model.runs import RunState
from driftctl.storage.guard_state import Mode
from driftctl.text.phrases import shortened
from driftctl.text.prompt_wording import pointers, without_ruled_out
from driftctl.text.redaction import redact_start
from driftctl.text.terms import MAX_TEXT
from driftctl.text.words import content_words
from driftctl.toolcalls.evidence import EvidenceText
from driftctl.toolcalls.excerpts import digest, excerpt_of_result

_MIN_WORDS = 3
"""A subagent or task that says less, such as "done", cannot be compared with the goal."""


def _background_end(context: EventContext) -> Verdict:
    """Record the result of a background command. It was counted when it began, and its check is about those files."""
    call, journal = context.event.calls[0], context.journal
    pending, latest = journal.runs.pending_call(context.agent.task, call.id), journal.runs.latest(context.agent)
    if not pending or not pending.writing or not latest:
        return ALLOW
    steps = pending.step, context.snapshot(after_write=True).step
    command = latest.state.background.get(call.id)
    check = check_in_call(context, call, command, pending.step) if command else None
    with context.run() as run:
        journal.runs.save_pending_call(context.agent, pending._replace(writing=False))
        if run.state.background.pop(call.id, None) and check:
            excerpts = Excerpt(pending.input or "", check.command), excerpt_of_result(call.result, context.secrets)
            ended = Call(
                context.session,
                pending.time,
                context.now - pending.time,
                call.tool,
                *excerpts,
                call.exit_status,
                *steps,
            )
            journal.calls.finish(ended._replace(run=run.number, failed=bool(call.failed)), check)
    return ALLOW


def _reasoning(context: EventContext) -> Verdict:
    """Check a block of reasoning, which may still be streaming. Warn at most once between two calls."""
    text = context.redacted(context.event.text)
    streaming = in_stream(text, context.settings)
    if not streaming and context.event.is_partial:
        return ALLOW
    context.join_session()
    with context.run() as run:
        hits = [streaming] if streaming else []
        if not context.event.is_partial and run.state.first_time(digest(text, str(run.ended_calls))):
            with context.rules(run) as rules:
                hits += rules.on_reasoning(text)
        if is_new := bool(hits) and run.state.first_time(f"reasoning after {run.ended_calls}"):
            context.report(run, hits[:1])
        elif streaming and streaming.severity is Severity.ERROR and context.mode is Mode.ENFORCE:
            run.ending = Ending.STOPPED
            return Verdict(Action.STOP, messages.with_prefix(f"The run is stopped: {streaming.message}."))
    if not is_new or context.mode is Mode.RECORD:
        return ALLOW
    return Verdict(Action.HINT, messages.with_prefix(messages.with_advice(hits[0].kind, hits[0].message)))


def _usage(context: EventContext) -> Verdict:
    if context.find_session():
        cost_tracking.charge_reported(context)
    return ALLOW


def _session_start(context: EventContext) -> Verdict:
    event_type = context.event.type
    context.snapshot(thorough=event_type is not EventType.COMPACTED)
    if event_type is EventType.SESSION_RESUMED:
        cost_tracking.skip_history(context)
    if context.mode is Mode.RECORD:
        return ALLOW
    # A session that starts afresh has no request yet, and no use for an earlier one.
    request = None if event_type is EventType.SESSION_START else latest_request(context.project, context.agent.task)
    if context.settings.guard_brief:
        lines = [session_brief(context, context.agent)]
    else:
        lines = [messages.whole_goal(goal)] if (goal := context.written_goal) else []
    lines += [messages.whole_goal(request)] if request else []
    return Verdict(Action.HINT, messages.with_prefix(*lines)) if lines else ALLOW


def session_brief(context: EventContext, agent: Agent) -> str:
    """Return the brief. It stays the same all through a session, so that the model's prompt cache stays valid."""
    from driftctl.guard.brief import build_brief
    from driftctl.guard.brief_text import brief_lines

    latest = context.journal.runs.latest(agent)
    if latest and latest.state.brief and latest.state.brief[0] == context.session:
        return latest.state.brief[1]
    text = context.redacted("\n".join(brief_lines(build_brief(context.project))))
    with context.run(agent) as run:
        run.state.brief = context.session, text
    return text


def _prompt(context: EventContext) -> Verdict:
    runs, agent, text = context.journal.runs, context.agent, context.event.text
    prompt = digest(text)
    with context.project.locked():  # Two deliveries may race.
        last = runs.latest(agent)
        is_unused = bool(last and not last.ended_calls and not last.admitted_calls and not last.ending)
        is_duplicate = bool(last and is_unused and last.state.prompt == prompt)
        runs.end_calls(agent)
        if last and (last.state.prompt or not is_unused) and not is_duplicate:
            # The last prompt may have had no stop event, and a client may write its last reply only after that event.
            context.find_session()
            cost_tracking.collect(context)
        context.snapshot(request=None if is_duplicate else text.strip() or "(no text)")
        restored = hints.restored_files(context, last.first_step) if last and not is_duplicate else []
        with context.journal.db.transaction():
            close_hidden_subagents(context)
            if last and not is_duplicate and (last.state.prompt or not is_unused):
                runs.close(last)
                runs.start(agent, context.session, context.files.step, context.now)
            with context.run() as run:
                kept = last.state if last else RunState()
                run.state = RunState(
                    {"dialogue": kept.dialogue, "brief": kept.brief, "hints": kept.hints, "prompt": prompt}
                )
                run.state.pointers = pointers(redact_start(text, MAX_TEXT, context.secrets))
                if len(text) > MAX_STORED_TEXT:
                    context.save_evidence(EvidenceText(EvidenceSource.PROMPT, without_ruled_out(text[:MAX_TEXT])))
                run.state.hints += [messages.restored(restored)] if restored else []
                run.session, run.first_step = context.session, context.files.step
                run.prompt = context.journal.prompts.current_number(agent.task)
    return hints.hint(context) if run.state.hints else ALLOW


def _session_end(context: EventContext) -> Verdict:
    """End the session without a snapshot, because clients give this hook only about a second."""
    if not context.find_session():
        return ALLOW
    end_run(context, with_background=True)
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
    paths = [it.path for step in run.state.steps for it in context.project.index.steps.changes(step)]
    is_strict, is_exempt = (
        any(fnmatchcase(agent.subagent_type, it) for it in patterns)
        for patterns in (settings.guard_strict_subagents, settings.guard_exempt_subagents)
    )
    is_unrelated = (is_strict or not is_exempt) and _is_off_goal(context, " ".join((context.event.text, *paths)))
    message = messages.unrelated(f"The work of the subagent {agent.subagent_type}".strip())
    with context.run() as run:
        if is_unrelated and is_strict and context.goal:
            objection = f"Your work seems unrelated to the goal. Say how it helps.\n{messages.whole_goal(context.goal)}"
            if reason := send_back_reason(context, run, {"goal": objection}):
                return Verdict(Action.BLOCK, reason)
        run.ending, run.state = run.ending or Ending.FINISHED, RunState()
        runs.end_calls(agent)
    return _tell_parent(context, message) if is_unrelated else ALLOW


def _task_done(context: EventContext) -> Verdict:
    context.join_session()
    if not _is_off_goal(context, context.event.text):
        return ALLOW
    subject = shortened(context.redacted(context.event.text.partition("\n")[0]), 100)
    return _tell_parent(context, messages.unrelated(f'The finished task "{subject}"'))


def _is_off_goal(context: EventContext, work: str) -> bool:
    """Whether the work shares no word with the written goal or with any request in the session."""
    words = content_words(work).keys()
    if context.mode is Mode.RECORD or len(words) < _MIN_WORDS or not (goal := context.written_goal):
        return False
    asked = [it.text for it in context.journal.prompts.in_session(context.session)]
    wanted = [goal.text, *(it.text for it in goal.requirements), *goal.scope, *goal.done_when, *asked]
    return words.isdisjoint(content_words(" ".join(wanted)))


def _tell_parent(context: EventContext, message: str) -> Verdict:
    """Queue a hint for the parent's next call, because no client delivers one from these hooks."""
    with context.run(context.agent.parent) as run:
        if not run.state.first_time(digest(context.agent.subagent, message)):
            return ALLOW
        run.state.hints = [*run.state.hints[-2:], message]
    return Verdict(notice=messages.with_prefix(message))


HANDLERS: Mapping[EventType, Callable[[EventContext], Verdict]] = {
    **dict.fromkeys((EventType.SESSION_START, EventType.SESSION_RESUMED, EventType.COMPACTED), _session_start),
    EventType.PROMPT: _prompt,
    EventType.BACKGROUND_END: _background_end,
    EventType.REASONING: _reasoning,
    EventType.USAGE: _usage,
    EventType.SUBAGENT_START: _subagent_start,
    EventType.SUBAGENT_STOP: _subagent_stop,
    EventType.TASK_DONE: _task_done,
    EventType.STOP: stop,
    EventType.INTERRUPTED: interrupted,
    EventType.SESSION_END: _session_end,
}

"""What a request to a model tells: the prompt, the calls that have ended, and that the files are worth a snapshot."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard import on_turn
from driftctl.guard.context import Watch
from driftctl.guard.dispatch import guard
from driftctl.model.agent_events import ALLOW, Event, Moment, Verdict
from driftctl.model.findings import Finding, Kind
from driftctl.model.llm_messages import Objection, Question
from driftctl.proxy.worker.call_history import catch_up, finish_calls
from driftctl.proxy.worker.limit_check import Room, objection_at_limit, room_of
from driftctl.proxy.worker.on_response import play, prepare
from driftctl.storage.guard_state import Mode
from driftctl.storage.location import Location
from driftctl.toolcalls.excerpts import digest

_HOOKED_CLIENTS = ("claude-code", "codex")
"""Their hooks and their requests name a session alike."""
_REPETITIONS = (Kind.LOOP, Kind.NEAR_REPEAT, Kind.CYCLE)
_COMPARED_REASONING = 3


class Heard(NamedTuple):
    findings: Sequence[Finding] = ()
    objection: Objection | None = None
    brief: str | None = None
    is_left_to_hooks: bool = False
    room: Room | None = None


class Powers(NamedTuple):
    """What the proxy can still do about a request."""

    can_refuse: bool
    can_ask: bool
    wants_brief: bool


def hear(location: Location, question: Question, keys: Sequence[str], powers: Powers) -> Heard | None:
    """None if it could not be recorded. `keys` are the client's, to be kept out of the store."""
    heard = []

    def handle(watch: Watch) -> Verdict:
        prepare(watch, keys)
        heard.append(Heard(is_left_to_hooks=True) if _has_hooks(watch) else _hear(watch, question, powers))
        return ALLOW

    # A call that has already run cannot be refused, which is what `can_ask` spares it.
    event = Event(Moment.AFTER_CALLS, question.agent, can_ask=True, streams_reasoning=True)
    return heard[-1] if guard(location, event, handle) else None


def _has_hooks(watch: Watch) -> bool:
    runs = watch.journal.runs
    agents = [watch.agent.parent._replace(client=it) for it in _HOOKED_CLIENTS]
    return any((run := runs.latest(it)) and (not run.ending or runs.running_subagents(it)) for it in agents)


def _hear(watch: Watch, question: Question, powers: Powers) -> Heard:
    found, objection, brief = _follow(watch, question), None, None
    if powers.can_refuse and not question.is_opening and not question.is_aside:
        objection = objection_at_limit(watch, can_ask=powers.can_ask) or _objection_to_loop(watch)
    room = room_of(watch)
    if powers.wants_brief and not question.is_aside:
        watch.agent = question.agent.parent
        brief = on_turn.session_brief(watch)
    return Heard([*found, *watch.raised], objection, brief, room=room)


def _objection_to_loop(watch: Watch) -> Objection | None:
    loop = next((it for it in watch.raised if it.kind in _REPETITIONS), None)
    if not loop or watch.mode is Mode.RECORD:
        return None
    return Objection(watch.agent.task, watch.session, loop.message, loop.id)


def _follow(watch: Watch, question: Question) -> Sequence[Finding]:
    """Brings the run up to the request. The findings are those of the step, if one is made."""
    run = watch.journal.runs.latest(watch.agent)
    is_same_prompt = bool(run and run.notes.prompt == digest(question.prompt or ""))
    found: list[Finding] = []
    if question.is_aside:  # A request for a summary may be the only one to hold the last results.
        found += finish_calls(watch, run, question) if run and question.calls else watch.snapshot().findings
    elif question.is_opening:
        if run and (run.calls or run.ending or not is_same_prompt):  # Else the client is only trying again.
            found += finish_calls(watch, run, question)
        _open_run(watch, question)
    elif run and (is_same_prompt or not run.ending or not question.prompt or watch.agent.subagent):
        found += finish_calls(watch, run, question)
    else:
        _join_late(watch, question)
    return found


def _open_run(watch: Watch, question: Question) -> None:
    if watch.agent.subagent or not question.prompt:
        watch.snapshot()
        play(watch, Moment.SUBAGENT_START)
    else:
        play(watch, Moment.PROMPT, question.prompt)


def _join_late(watch: Watch, question: Question) -> None:
    """The run began before the proxy did, or while it was told to look away."""
    _open_run(watch, question)
    if run := watch.journal.runs.latest(watch.agent):
        catch_up(watch, run, question)
    for text in question.reasoning[-_COMPARED_REASONING:]:
        play(watch, Moment.REASONING, text)

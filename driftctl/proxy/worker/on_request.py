"""What a request to a model tells: the prompt, the calls that have ended, and that the files are worth a snapshot."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard import on_turn
from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import guard
from driftctl.model.agent_events import ALLOW, Event, EventType, Verdict
from driftctl.model.findings import REPETITION_KINDS, Finding
from driftctl.model.llm_messages import HoldReason, LlmRequest
from driftctl.proxy.worker.call_history import catch_up, finish_calls
from driftctl.proxy.worker.limit_check import RemainingBudget, objection_at_limit, room_of
from driftctl.proxy.worker.on_response import dispatch, prepare
from driftctl.storage.guard_state import Mode
from driftctl.storage.location import Location
from driftctl.toolcalls.excerpts import digest

_HOOKED_CLIENTS = ("claude-code", "codex")
"""Their hooks and their requests name a session alike."""
_COMPARED_REASONING = 3


class RequestResult(NamedTuple):
    findings: Sequence[Finding] = ()
    objection: HoldReason | None = None
    brief: str | None = None
    is_left_to_hooks: bool = False
    room: RemainingBudget | None = None


class RequestOptions(NamedTuple):
    """What the proxy can still do about a request."""

    can_refuse: bool
    can_ask: bool
    wants_brief: bool


def handle_request(
    location: Location, question: LlmRequest, keys: Sequence[str], powers: RequestOptions
) -> RequestResult | None:
    """None if it could not be recorded. `keys` are the client's, to be kept out of the store."""
    heard = []

    def handle(context: EventContext) -> Verdict:
        prepare(context, keys)
        heard.append(RequestResult(is_left_to_hooks=True) if _has_hooks(context) else _hear(context, question, powers))
        return ALLOW

    # A call that has already run cannot be refused, which is what `can_ask` spares it.
    event = Event(EventType.AFTER_CALLS, question.agent, can_ask=True, streams_reasoning=True)
    return heard[-1] if guard(location, event, handle) else None


def _has_hooks(context: EventContext) -> bool:
    runs = context.journal.runs
    agents = [context.agent.parent._replace(client=it) for it in _HOOKED_CLIENTS]
    return any((run := runs.latest(it)) and (not run.ending or runs.running_subagents(it)) for it in agents)


def _hear(context: EventContext, question: LlmRequest, powers: RequestOptions) -> RequestResult:
    found, objection, brief = _follow(context, question), None, None
    if powers.can_refuse and not question.is_new_prompt and not question.is_auxiliary:
        objection = objection_at_limit(context, can_ask=powers.can_ask) or _objection_to_loop(context)
    room = room_of(context)
    if powers.wants_brief and not question.is_auxiliary:
        context.agent = question.agent.parent
        brief = on_turn.session_brief(context)
    return RequestResult([*found, *context.raised], objection, brief, room=room)


def _objection_to_loop(context: EventContext) -> HoldReason | None:
    loop = next((it for it in context.raised if it.kind in REPETITION_KINDS), None)
    if not loop or context.mode is Mode.RECORD:
        return None
    return HoldReason(context.agent.task, context.session, loop.message, loop.id)


def _follow(context: EventContext, question: LlmRequest) -> Sequence[Finding]:
    """Brings the run up to the request. The findings are those of the step, if one is made."""
    run = context.journal.runs.latest(context.agent)
    is_same_prompt = bool(run and run.notes.prompt == digest(question.prompt or ""))
    found: list[Finding] = []
    if question.is_auxiliary:  # A request for a summary may be the only one to hold the last results.
        found += finish_calls(context, run, question) if run and question.calls else context.snapshot().findings
    elif question.is_new_prompt:
        if run and (run.calls or run.ending or not is_same_prompt):  # Else the client is only trying again.
            found += finish_calls(context, run, question)
        _open_run(context, question)
    elif run and (is_same_prompt or not run.ending or not question.prompt or context.agent.subagent):
        found += finish_calls(context, run, question)
    else:
        _join_late(context, question)
    return found


def _open_run(context: EventContext, question: LlmRequest) -> None:
    if context.agent.subagent or not question.prompt:
        context.snapshot()
        dispatch(context, EventType.SUBAGENT_START)
    else:
        dispatch(context, EventType.PROMPT, question.prompt)


def _join_late(context: EventContext, question: LlmRequest) -> None:
    """The run began before the proxy did, or while it was told to look away."""
    _open_run(context, question)
    if run := context.journal.runs.latest(context.agent):
        catch_up(context, run, question)
    for text in question.reasoning[-_COMPARED_REASONING:]:
        dispatch(context, EventType.REASONING, text)

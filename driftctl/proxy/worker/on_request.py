"""Turning a request to a model into events: a new prompt, the calls that have ended, and a snapshot."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard import on_turn
from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import handle
from driftctl.model.agent_events import SIGNATURE, Event, EventType
from driftctl.model.clients import CLIENTS
from driftctl.model.findings import REPETITION_KINDS, Finding
from driftctl.model.llm_messages import HoldReason, LlmRequest
from driftctl.proxy.worker.call_history import finish_calls, record_missed, unrecorded_calls
from driftctl.proxy.worker.limit_check import RemainingBudget, hold_at_limit, hold_for, remaining_budget
from driftctl.storage.guard_state import Mode
from driftctl.toolcalls.excerpts import digest

_COMPARED_REASONING = 3


class RequestResult(NamedTuple):
    findings: Sequence[Finding] = ()
    hold: HoldReason | None = None
    brief: str | None = None
    is_left_to_hooks: bool = False
    budget: RemainingBudget | None = None
    is_stopped: bool = False


class RequestOptions(NamedTuple):
    """What the proxy can still do about a request."""

    can_refuse: bool
    can_ask: bool
    wants_brief: bool


def handle_request(context: EventContext, request: LlmRequest, options: RequestOptions) -> RequestResult:
    if _has_hooks(context):
        return RequestResult(is_left_to_hooks=True)
    findings, hold, brief = _update_run(context, request), None, None
    run = context.journal.runs.latest(context.agent)
    stop = run.state.stopped_because if run and run.state.refuses_calls and context.mode is Mode.ENFORCE else ""
    if options.can_refuse and not request.is_new_prompt and not request.is_auxiliary:
        hold = hold_for(context, stop.removeprefix(SIGNATURE), None)._replace(is_refused=True) if stop else None
        hold = hold or hold_at_limit(context, can_ask=options.can_ask) or _hold_for_loop(context)
    budget = remaining_budget(context)
    if options.wants_brief and not request.is_auxiliary:
        brief = on_turn.session_brief(context, request.agent.parent)
    return RequestResult([*findings, *context.raised], hold, brief, budget=budget, is_stopped=bool(stop))


def _has_hooks(context: EventContext) -> bool:
    """Whether agent hooks already record this session, for clients that give both the same session id."""
    runs = context.journal.runs
    agents = [context.agent.parent._replace(client=it) for it in CLIENTS]
    return any((run := runs.latest(it)) and (not run.ending or runs.running_subagents(it)) for it in agents)


def _hold_for_loop(context: EventContext) -> HoldReason | None:
    loop = next((it for it in context.raised if it.kind in REPETITION_KINDS), None)
    if not loop or context.mode is Mode.RECORD:
        return None
    return hold_for(context, loop.message, loop.id)


def _update_run(context: EventContext, request: LlmRequest) -> Sequence[Finding]:
    """Bring the run up to date with the request, and return the findings of any new step."""
    run = context.journal.runs.latest(context.agent)
    is_same_prompt = bool(run and run.state.prompt == digest(request.prompt or ""))
    findings: list[Finding] = []
    if request.is_auxiliary:  # A request for a summary may be the only one to hold the last results.
        findings += finish_calls(context, run, request) if run and request.calls else context.snapshot().findings
    elif request.is_new_prompt:
        if run and (run.ended_calls or run.ending or not is_same_prompt):  # Else the client is only retrying.
            findings += finish_calls(context, run, request)
        _open_run(context, request)
    elif run and (is_same_prompt or not run.ending or not request.prompt or context.agent.subagent):
        findings += finish_calls(context, run, request)
    else:  # The run began before the proxy started, or while the guard was paused.
        _open_run(context, request)
        if run := context.journal.runs.latest(context.agent):
            record_missed(context, run, unrecorded_calls(context, run, request))
        for text in request.reasoning[-_COMPARED_REASONING:]:
            handle(context, Event(EventType.REASONING, context.agent, text=text))
    return findings


def _open_run(context: EventContext, request: LlmRequest) -> None:
    if context.agent.subagent or not request.prompt:
        context.snapshot()
        handle(context, Event(EventType.SUBAGENT_START, context.agent))
    else:
        handle(context, Event(EventType.PROMPT, context.agent, text=request.prompt))

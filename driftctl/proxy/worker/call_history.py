"""Turning the calls in a request's history into events. Each call counts once, however often it is sent."""

from collections.abc import Sequence

from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import handle
from driftctl.guard.on_tool_call import record_call
from driftctl.model.agent_events import Event, EventType
from driftctl.model.calls import ToolUse
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import LlmRequest, has_unique_id
from driftctl.model.runs import PendingCall, Phase, RunRow
from driftctl.toolcalls.call_summary import has_failed, summarize_call
from driftctl.toolcalls.excerpts import digest, mask_volatile, result_lines, strip_escapes
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key

_MAX_MISSED = 200
_COMPARED_CALLS, _COMPARED_FAILURES = 40, 8


def may_be_looping(request: LlmRequest) -> bool:
    """Whether one of the last calls is like an earlier one. If not, the request need not wait for the store."""
    recent = [] if request.is_new_prompt else request.calls[-_COMPARED_CALLS - request.latest_count :]
    keys = [call_key(it.tool, it.input) for it in recent]
    failures = [
        digest(*result_lines(mask_volatile(strip_escapes(it.result)))) if has_failed(it) else None
        for it in recent[-_COMPARED_FAILURES - request.latest_count :]
    ]
    return any(it and seen.count(it) > 1 for seen in (keys, failures) for it in seen[-request.latest_count :])


def may_lead_to_loop(request: LlmRequest, coming: Sequence[ToolUse]) -> bool:
    """Whether the coming calls, whose results are not known yet, could make `may_be_looping` true."""
    recent = [] if request.is_new_prompt else request.calls[-_COMPARED_CALLS:]
    has_failures = any(map(has_failed, recent[-_COMPARED_FAILURES:]))
    ahead = request._replace(is_new_prompt=False, calls=[*recent, *coming], latest_count=len(coming))
    return has_failures or len(coming) > 2 or may_be_looping(ahead)


def finish_calls(context: EventContext, run: RunRow, request: LlmRequest) -> Sequence[Finding]:
    """Record the calls of the last reply. They began on the files of the previous request, and have now ended."""
    runs, calls = context.journal.runs, unrecorded_calls(context, run, request)
    split = max(len(calls) - request.latest_count, 0)
    if missed := calls[:split]:
        context.join_session()
        record_missed(context, run, missed)
    with context.journal.db.transaction():
        for call in calls[split:]:
            if not (pending := runs.pending_call(context.agent.task, _key(call))) or pending.phase is not Phase.STARTED:
                runs.save_pending_call(context.agent, started_call(call, runs.last_snapshot().step, context.now))
    findings = context.snapshot(after_write=not all(map(is_read_only, calls))).findings
    for call in calls[split:]:
        ended = (call._replace(id=_key(call)),)
        handle(context, Event(EventType.AFTER_CALLS, context.agent, ended, stamp=_stamp(run, call), can_stop=False))
    runs.end_calls(context.agent)
    return findings


def started_call(call: ToolUse, step: int, time: float) -> PendingCall:
    key = call_key(call.tool, call.input)
    return PendingCall(_key(call), Phase.STARTED, "", key, step, time, writing=not is_read_only(call))


def record_missed(context: EventContext, run: RunRow, missed: Sequence[ToolUse]) -> None:
    """Record calls that ran with no snapshot around them. None counts as a check, and each write as a change."""
    tree = None
    with context.run() as current:
        for call in missed:
            if (summary := summarize_call(call)).writes:
                tree = summary.key or call.id
            pending = started_call(call, context.files.step, context.now)._replace(
                stamp=_stamp(run, call), writing=False
            )
            record_call(context, current, call, pending, tree=tree)


def unrecorded_calls(context: EventContext, run: RunRow, request: LlmRequest) -> Sequence[ToolUse]:
    """Return the calls after the last recorded one. Searching from the end keeps a long history cheap."""
    count = min(max(request.latest_count, len(request.calls) - run.ended_calls), _MAX_MISSED + request.latest_count)
    found: list[ToolUse] = []
    for call in reversed(request.calls[len(request.calls) - count :]):
        pending = context.journal.runs.pending_call(context.agent.task, _key(call))
        if pending and pending.phase is Phase.DONE and pending.stamp == _stamp(run, call):
            break
        found.append(call)
    return found[::-1]


def _key(call: ToolUse) -> str:
    """Identify a call. An id that is not unique is combined with the call's input, and with `_stamp`."""
    return call.id if has_unique_id(call) else digest(call.id, call_key(call.tool, call.input) or call.tool)


def _stamp(run: RunRow, call: ToolUse) -> str:
    return "" if has_unique_id(call) else str(run.number)

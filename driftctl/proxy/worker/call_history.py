"""The calls in a request's history, each of which is counted once, however often it is sent."""

from collections.abc import Sequence

from driftctl.guard import on_tool_call
from driftctl.guard.context import EventContext
from driftctl.model.calls import ToolUse
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import LlmRequest, has_unique_id
from driftctl.model.runs import PendingCall, Phase, WatchedRun
from driftctl.toolcalls.call_summary import has_failed, observe
from driftctl.toolcalls.excerpts import digest, masked, plain, result_lines
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key

_MOST_MISSED = 200
_COMPARED_CALLS, _COMPARED_FAILURES = 40, 8


def may_be_looping(question: LlmRequest) -> bool:
    """Whether one of the last calls is like an earlier one. If not, the request need not wait for the store."""
    recent = [] if question.is_new_prompt else question.calls[-_COMPARED_CALLS - question.latest_count :]
    keys = [call_key(it.tool, it.input) for it in recent]
    failures = [
        digest(*result_lines(masked(plain(it.result)))) if has_failed(it) else None
        for it in recent[-_COMPARED_FAILURES - question.latest_count :]
    ]
    return any(it and seen.count(it) > 1 for seen in (keys, failures) for it in seen[-question.latest_count :])


def may_lead_to_loop(question: LlmRequest, coming: Sequence[ToolUse]) -> bool:
    """The same, of calls whose results are not known yet."""
    recent = [] if question.is_new_prompt else question.calls[-_COMPARED_CALLS:]
    has_failures = any(map(has_failed, recent[-_COMPARED_FAILURES:]))
    ahead = question._replace(is_new_prompt=False, calls=[*recent, *coming], latest_count=len(coming))
    return has_failures or len(coming) > 2 or may_be_looping(ahead)


def catch_up(context: EventContext, run: WatchedRun, question: LlmRequest) -> None:
    _count_missed(context, run, _unheard(context, run, question))


def finish_calls(context: EventContext, run: WatchedRun, question: LlmRequest) -> Sequence[Finding]:
    """The calls of the last reply began on the files that the last request saw, and ended on those of now."""
    runs, unheard = context.journal.runs, _unheard(context, run, question)
    split = max(len(unheard) - question.latest_count, 0)
    if missed := unheard[:split]:
        context.join_session()
        _count_missed(context, run, missed)
    with context.journal.db.transaction():
        for call in unheard[split:]:
            if not (mark := runs.mark(context.agent.task, _key(call))) or mark.phase is not Phase.STARTED:
                runs.set_mark(context.agent, started(call, runs.files().step, context.now))
    found = context.snapshot(after_write=not all(map(is_read_only, unheard))).findings
    for call in unheard[split:]:
        context.event = context.event._replace(calls=(call._replace(id=_key(call)),), stamp=_stamp(run, call))
        on_tool_call.after(context)
    runs.end_calls(context.agent)
    return found


def started(call: ToolUse, step: int, time: float) -> PendingCall:
    key = call_key(call.tool, call.input)
    return PendingCall(_key(call), Phase.STARTED, "", key, step, time, writing=not is_read_only(call))


def _count_missed(context: EventContext, run: WatchedRun, missed: Sequence[ToolUse]) -> None:
    """Nobody saw the files that these ran on. So none is evidence, and each write is taken to have changed them."""
    files = context.files
    with context.run() as current:
        current.notes.first_tree = current.notes.first_tree or files.tree
        for call in missed:
            if (seen := observe(call)).writes:
                context.files = files._replace(tree=seen.key or call.id)
            context.event = context.event._replace(stamp=_stamp(run, call))
            on_tool_call.record_call(
                context, current, call, started(call, files.step, context.now)._replace(writing=False), None
            )
    context.files = files


def _unheard(context: EventContext, run: WatchedRun, question: LlmRequest) -> Sequence[ToolUse]:
    """Those after the last that is known, so a long history costs the store no more than a short one."""
    most = min(max(question.latest_count, len(question.calls) - run.calls), _MOST_MISSED + question.latest_count)
    found: list[ToolUse] = []
    for call in reversed(question.calls[len(question.calls) - most :]):
        mark = context.journal.runs.mark(context.agent.task, _key(call))
        if mark and mark.phase is Phase.DONE and mark.stamp == _stamp(run, call):
            break
        found.append(call)
    return found[::-1]


def _key(call: ToolUse) -> str:
    """An id that is not unique is told apart by what was called, and by `_stamp`."""
    return call.id if has_unique_id(call) else digest(call.id, call_key(call.tool, call.input) or call.tool)


def _stamp(run: WatchedRun, call: ToolUse) -> str:
    return "" if has_unique_id(call) else str(run.number)

"""What a request to a model tells: the prompt, the calls that have ended, and that the files are worth a snapshot."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard.observe import has_failed, observe
from driftctl.guard.output import digest, masked, plain, result_lines
from driftctl.guard.reading import is_read_only
from driftctl.guard.tools import call_key
from driftctl.model.activity import ToolUse
from driftctl.model.agent_events import ALLOW, Event, Moment, Verdict
from driftctl.model.exchanges import Objection, Question, has_unique_id
from driftctl.model.finding import Finding, Kind
from driftctl.model.runs import Mark, Phase, WatchedRun
from driftctl.workflows.live import calls, guard, turns
from driftctl.workflows.live.switches import Mode
from driftctl.workflows.live.watch import Watch
from driftctl.workflows.location import Location
from driftctl.workflows.proxied.moments import play, prepare

_HOOKED_CLIENTS = ("claude-code", "codex")
"""Their hooks and their requests name a session alike."""
_REPETITIONS = (Kind.LOOP, Kind.NEAR_REPEAT, Kind.CYCLE)
_MOST_MISSED = 200
_COMPARED_CALLS, _COMPARED_FAILURES, _COMPARED_REASONING = 40, 8, 3


class Heard(NamedTuple):
    findings: Sequence[Finding] = ()
    objection: Objection | None = None
    brief: str | None = None
    is_left_to_hooks: bool = False


def hear(location: Location, question: Question, keys: Sequence[str], *, wants_brief: bool) -> Heard | None:
    """None if it could not be recorded. `keys` are the client's, to be kept out of the store."""
    heard = []

    def handle(watch: Watch) -> Verdict:
        prepare(watch, keys)
        heard.append(Heard(is_left_to_hooks=True) if _has_hooks(watch) else _hear(watch, question))
        if wants_brief and not question.is_aside and not heard[-1].is_left_to_hooks:
            watch.agent = question.agent.parent
            heard[-1] = heard[-1]._replace(brief=turns.session_brief(watch))
        return ALLOW

    # A call that has already run cannot be refused, which is what `can_ask` spares it.
    event = Event(Moment.AFTER_CALLS, question.agent, can_ask=True, streams_reasoning=True)
    return heard[-1] if guard(location, event, handle) else None


def may_be_looping(question: Question) -> bool:
    """Whether one of the last calls is like an earlier one. If not, the request need not wait for the store."""
    recent = [] if question.is_opening else question.calls[-_COMPARED_CALLS - question.latest :]
    keys = [call_key(it.tool, it.input) for it in recent]
    failures = [
        digest(*result_lines(masked(plain(it.result)))) if has_failed(it) else None
        for it in recent[-_COMPARED_FAILURES - question.latest :]
    ]
    return any(it and seen.count(it) > 1 for seen in (keys, failures) for it in seen[-question.latest :])


def _has_hooks(watch: Watch) -> bool:
    runs = watch.journal.runs
    agents = [watch.agent.parent._replace(client=it) for it in _HOOKED_CLIENTS]
    return any((run := runs.latest(it)) and (not run.ending or runs.running_subagents(it)) for it in agents)


def _hear(watch: Watch, question: Question) -> Heard:
    run = watch.journal.runs.latest(watch.agent)
    is_same_prompt = bool(run and run.notes.prompt == digest(question.prompt or ""))
    found: list[Finding] = []
    if question.is_aside:  # A request for a summary may be the only one to hold the last results.
        found += _finish_calls(watch, run, question) if run and question.calls else watch.snapshot().findings
    elif question.is_opening:
        if run and (run.calls or run.ending or not is_same_prompt):  # Else the client is only trying again.
            found += _finish_calls(watch, run, question)
        _open_run(watch, question)
    elif run and (is_same_prompt or not run.ending or not question.prompt or watch.agent.subagent):
        found += _finish_calls(watch, run, question)
    else:
        _join_late(watch, question)
    loop = next((it for it in watch.raised if it.kind in _REPETITIONS), None)
    if not loop or question.is_opening or watch.mode is Mode.RECORD:
        return Heard([*found, *watch.raised])
    return Heard([*found, *watch.raised], Objection(watch.agent.task, watch.session, loop.message, loop.id))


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
        _count_missed(watch, run, _unheard(watch, run, question))
    for text in question.reasoning[-_COMPARED_REASONING:]:
        play(watch, Moment.REASONING, text)


def _finish_calls(watch: Watch, run: WatchedRun, question: Question) -> Sequence[Finding]:
    """The calls of the last reply began on the files that the last request saw, and ended on those of now."""
    runs, unheard = watch.journal.runs, _unheard(watch, run, question)
    split = max(len(unheard) - question.latest, 0)
    if missed := unheard[:split]:
        watch.join_session()
        _count_missed(watch, run, missed)
    with watch.journal.db.transaction():
        for call in unheard[split:]:
            if not (mark := runs.mark(watch.agent.task, _key(call))) or mark.phase is not Phase.STARTED:
                runs.set_mark(watch.agent, started(call, runs.files().step, watch.now))
    found = watch.snapshot(after_write=not all(map(is_read_only, unheard))).findings
    for call in unheard[split:]:
        watch.event = watch.event._replace(calls=(call._replace(id=_key(call)),), stamp=_stamp(run, call))
        calls.after(watch)
    runs.end_calls(watch.agent)
    return found


def started(call: ToolUse, step: int, time: float) -> Mark:
    key = call_key(call.tool, call.input)
    return Mark(_key(call), Phase.STARTED, "", key, step, time, writing=not is_read_only(call))


def _count_missed(watch: Watch, run: WatchedRun, missed: Sequence[ToolUse]) -> None:
    """Nobody saw the files that these ran on. So none is evidence, and each write is taken to have changed them."""
    files = watch.files
    with watch.run() as current:
        current.notes.first_tree = current.notes.first_tree or files.tree
        for call in missed:
            if (seen := observe(call)).writes:
                watch.files = files._replace(tree=seen.key or call.id)
            watch.event = watch.event._replace(stamp=_stamp(run, call))
            calls.count(watch, current, call, started(call, files.step, watch.now)._replace(writing=False), None)
    watch.files = files


def _unheard(watch: Watch, run: WatchedRun, question: Question) -> Sequence[ToolUse]:
    """Those after the last that is known, so a long history costs the store no more than a short one."""
    most = min(max(question.latest, len(question.calls) - run.calls), _MOST_MISSED + question.latest)
    found: list[ToolUse] = []
    for call in reversed(question.calls[len(question.calls) - most :]):
        mark = watch.journal.runs.mark(watch.agent.task, _key(call))
        if mark and mark.phase is Phase.DONE and mark.stamp == _stamp(run, call):
            break
        found.append(call)
    return found[::-1]


def _key(call: ToolUse) -> str:
    """An id that is not unique is told apart by what was called, and by `_stamp`."""
    return call.id if has_unique_id(call) else digest(call.id, call_key(call.tool, call.input) or call.tool)


def _stamp(run: WatchedRun, call: ToolUse) -> str:
    return "" if has_unique_id(call) else str(run.number)

"""Runs and calls as spans. Their names and attributes are public, and follow the GenAI conventions where those fit.

What has yet to be exported. Nothing is copied for it: the journal only notes how far export has come.
"""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.agent_events import Ending
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal
from driftctl.storage.journal.notify_queries import CallFacts, RunFacts
from driftctl.text.decoding import well_formed
from driftctl.text.redaction import redact

Value = str | int | Sequence[str]
_LONGEST_NAME = 128


class Span(NamedTuple):
    name: str
    trace_id: int
    span_id: int
    parent_id: int | None
    start: float
    end: float
    attributes: Mapping[str, Value]
    failed: bool = False


def of_run(identity: str, run: RunFacts, *, with_content: bool) -> Span:
    agent, is_stopped = run.agent, run.ending == Ending.STOPPED
    name = label((agent.subagent_type or "subagent") if agent.subagent else agent.client)
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": label(agent.task),
        "error.type": "stopped" if is_stopped else None,
        "driftctl.client": label(agent.client),
        "driftctl.session": run.session or None,
        "driftctl.run": run.number,
        "driftctl.run.ending": run.ending or "unknown",
        "driftctl.run.calls": run.calls,
        "driftctl.run.tokens": run.tokens,
        "driftctl.run.findings": run.findings or None,
        "driftctl.run.prompt": _content(run.request) if with_content else None,
    }
    ids = _ids(identity, f"run {run.number}")
    return Span(f"invoke_agent {name}", *ids, None, run.started, run.ended, _known(attributes), is_stopped)


def of_call(identity: str, call: CallFacts, *, with_content: bool) -> Span:
    """One that belongs to no run is a trace by itself."""
    tool = label(call.tool)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.arguments": _content(call.input) if with_content else None,
        "gen_ai.tool.call.result": _content(call.result) if with_content else None,
        "error.type": "tool_error" if call.failed else None,
        "process.exit.code": call.exit_status,
        "driftctl.client": call.client and label(call.client),
        "driftctl.session": call.session,
        "driftctl.run": call.run,
        "driftctl.step.before": call.step_before,
        "driftctl.step.after": call.step_after,
        "driftctl.check": call.check,
    }
    own_trace, span_id = _ids(identity, f"call {call.number}")
    trace_id, parent_id = _ids(identity, f"run {call.run}") if call.run else (own_trace, None)
    times = call.time, call.time + call.seconds
    return Span(f"execute_tool {tool}", trace_id, span_id, parent_id, *times, _known(attributes), bool(call.failed))


def trial(time: float) -> Span:
    return Span("driftctl.test", *_ids("test", repr(time)), None, time, time, {})


def label(name: str) -> str:
    """Some clients name a conversation after its file, and anything may be given as a name."""
    name = well_formed(name)
    is_plain = len(name) <= _LONGEST_NAME and "/" not in name and "\\" not in name
    return name if is_plain else hashlib.sha256(name.encode()).hexdigest()[:16]


def _content(text: str | None) -> str | None:
    return redact(well_formed(text)) if text else None


def _known(attributes: Mapping[str, Value | None]) -> dict[str, Value]:
    return {name: value for name, value in attributes.items() if value is not None}


def _ids(identity: str, what: str) -> tuple[int, int]:
    """The same at every try, so a receiver can tell a span that it has already."""
    digest = hashlib.sha256(f"{identity} {what}".encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])


_KEY = "export_spans"
_BATCH = 512


class _Cursor(NamedTuple):
    call: int = 0
    run: int = 0
    unsent: Sequence[int] = ()
    """Runs up to that one."""


class Backlog:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal, self._settings, db = journal, settings, journal.db
        cursor = _Cursor(**db.get(_KEY, {}))
        states = notify_queries.run_states(db, cursor.run, cursor.unsent, time.time() - settings.session_gap)
        ended = [number for number, is_over, is_used in states if is_over and is_used]
        waiting = notify_queries.count_calls(db, cursor.call)
        self.runs = ended[-settings.export_backlog :]
        self.calls = min(waiting, settings.export_backlog)
        self.passed_over = waiting - self.calls + len(ended) - len(self.runs)
        last_run = max([cursor.run, *(it[0] for it in states)])
        # A client may open a run with its session, and give it a request hours later.
        unused = [number for number, is_over, is_used in states if is_over and not is_used][-_BATCH:]
        self._cursor = _Cursor(
            notify_queries.skip_calls(db, cursor.call, waiting - self.calls) if waiting > self.calls else cursor.call,
            last_run,
            sorted([*(number for number, is_over, _ in states if not is_over), *unused, *self.runs]),
        )

    def batches(self) -> Iterator[list[Span]]:
        """To ask for the next says that the last has arrived."""
        db, identity, with_content = self._journal.db, self._journal.identity, self._settings.export_content
        while self.calls and (calls := notify_queries.calls_after(db, self._cursor.call, min(_BATCH, self.calls))):
            yield [of_call(identity, it, with_content=with_content) for it in calls]
            self.calls -= len(calls)
            self._advance(self._cursor._replace(call=calls[-1].number))
        while numbers := self.runs[:_BATCH]:
            yield [of_run(identity, it, with_content=with_content) for it in notify_queries.runs(db, numbers)]
            del self.runs[:_BATCH]
            self._advance(self._cursor._replace(unsent=sorted(set(self._cursor.unsent) - set(numbers))))

    def _advance(self, cursor: _Cursor) -> None:
        self._cursor = cursor
        self._journal.db.put(_KEY, cursor._asdict())

"""Runs and calls as spans. Their names and attributes are public, and follow the GenAI conventions where those fit."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.agent_events import Ending
from driftctl.model.calls import Call
from driftctl.model.runs import RunRow
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal
from driftctl.text.decoding import well_formed
from driftctl.text.redaction import redact

_MAX_NAME = 128
_CURSOR_KEY = "export_spans"
_BATCH_SIZE = 512


class Span(NamedTuple):
    name: str
    trace_id: int
    span_id: int
    parent_id: int | None
    start: float
    end: float
    attributes: Mapping[str, str | int | Sequence[str] | None]
    """Those that are None are not sent."""
    failed: bool = False


def _run_span(journal: Journal, run: RunRow, finding_kinds: list[str] | None, *, with_content: bool) -> Span:
    # A client may open a run with its session, so the span starts only at the prompt.
    start, prompt = notify_queries.first_request(journal.db, run) or (run.started, None)
    agent, is_stopped = run.agent, run.ending is Ending.STOPPED
    name = safe_name((agent.subagent_type or "subagent") if agent.subagent else agent.client)
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": safe_name(agent.task),
        "error.type": "stopped" if is_stopped else None,
        "driftctl.client": safe_name(agent.client),
        "driftctl.session": run.session or None,
        "driftctl.run": run.number,
        "driftctl.run.ending": run.ending.value if run.ending else "unknown",
        "driftctl.run.calls": run.ended_calls,
        "driftctl.run.tokens": run.tokens,
        "driftctl.run.findings": finding_kinds,
        "driftctl.run.prompt": _content(prompt) if with_content else None,
    }
    ids = _ids(journal.identity, f"run {run.number}")
    return Span(f"invoke_agent {name}", *ids, None, start, run.active, attributes, is_stopped)


def _call_span(identity: str, call: Call, *, with_content: bool) -> Span:
    """Return a call's span. A call that belongs to no run is a trace of its own."""
    tool = safe_name(call.tool)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.arguments": _content(call.input.excerpt) if with_content else None,
        "gen_ai.tool.call.result": _content(call.result.excerpt) if with_content else None,
        "error.type": "tool_error" if call.failed else None,
        "process.exit.code": call.exit_status,
        "driftctl.client": call.client and safe_name(call.client),
        "driftctl.session": call.session,
        "driftctl.run": call.run,
        "driftctl.step.before": call.step_before,
        "driftctl.step.after": call.step_after,
        "driftctl.check": call.outcome.value if call.outcome else None,
    }
    own_trace, span_id = _ids(identity, f"call {call.number}")
    trace_id, parent_id = _ids(identity, f"run {call.run}") if call.run else (own_trace, None)
    name, end = f"execute_tool {tool}", call.time + call.seconds
    return Span(name, trace_id, span_id, parent_id, call.time, end, attributes, bool(call.failed))


def sample_span(time: float) -> Span:
    return Span("driftctl.test", *_ids("test", repr(time)), None, time, time, {})


def safe_name(name: str) -> str:
    """Return the name, or its hash if it is long or may be a path. Some clients name a conversation after its file."""
    name = well_formed(name)
    is_plain = len(name) <= _MAX_NAME and "/" not in name and "\\" not in name
    return name if is_plain else hashlib.sha256(name.encode()).hexdigest()[:16]


def _content(text: str | None) -> str | None:
    return redact(well_formed(text)) if text else None


def _ids(identity: str, key: str) -> tuple[int, int]:
    """Return a trace id and a span id. They are the same on every attempt, so a receiver can detect duplicates."""
    digest = hashlib.sha256(f"{identity} {key}".encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])


class _Cursor(NamedTuple):
    call: int = 0
    run: int = 0
    unsent: Sequence[int] = ()
    """The runs up to `run` that have not been exported."""


class Backlog:
    """The runs and calls that are not yet exported. Nothing is copied: the journal stores only a cursor."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal, self._settings, db = journal, settings, journal.db
        cursor = _Cursor(**db.get(_CURSOR_KEY, {}))
        states = notify_queries.run_states(db, cursor.run, cursor.unsent, time.time() - settings.session_gap)
        ended = [number for number, is_over, is_used in states if is_over and is_used]
        waiting = notify_queries.count_calls(db, cursor.call)
        self.runs = ended[-settings.export_backlog :]
        self.calls = min(waiting, settings.export_backlog)
        self.passed_over = waiting - self.calls + len(ended) - len(self.runs)
        last_run = max([cursor.run, *(it[0] for it in states)])
        # A client may open a run with its session, and give it a request hours later.
        unused = [number for number, is_over, is_used in states if is_over and not is_used][-_BATCH_SIZE:]
        self._cursor = _Cursor(
            notify_queries.skip_calls(db, cursor.call, waiting - self.calls) if waiting > self.calls else cursor.call,
            last_run,
            sorted([*(number for number, is_over, _ in states if not is_over), *unused, *self.runs]),
        )

    def batches(self) -> Iterator[list[Span]]:
        """Yield batches of spans. Asking for the next batch marks the previous one as sent."""
        db, identity, with_content = self._journal.db, self._journal.identity, self._settings.export_content
        while self.calls and (calls := notify_queries.calls_after(db, self._cursor.call, min(_BATCH_SIZE, self.calls))):
            yield [_call_span(identity, it, with_content=with_content) for it in calls]
            self.calls -= len(calls)
            self._advance(self._cursor._replace(call=calls[-1].number))
        while numbers := self.runs[:_BATCH_SIZE]:
            runs, kinds = self._journal.runs.by_number(numbers), notify_queries.finding_kinds_by_run(db, numbers)
            yield [_run_span(self._journal, it, kinds.get(it.number), with_content=with_content) for it in runs]
            del self.runs[:_BATCH_SIZE]
            self._advance(self._cursor._replace(unsent=sorted(set(self._cursor.unsent) - set(numbers))))

    def _advance(self, cursor: _Cursor) -> None:
        self._cursor = cursor
        self._journal.db.put(_CURSOR_KEY, cursor._asdict())

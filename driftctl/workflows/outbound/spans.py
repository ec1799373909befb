"""Runs and calls as spans. Their names and attributes are public, and follow the GenAI conventions where those fit."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from driftctl.model.agent_events import Ending
from driftctl.model.outbound import CallFacts, RunFacts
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

"""The adapter for driftctl's Pi extension, which sends Pi's own event inside an object with the session's data."""

from driftctl.agents.adapter import HookSetup
from driftctl.agents.payloads import as_text, exit_status, extension_reply, parse_event, user_prompt, with_result
from driftctl.model.agent_events import Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record, record, string

_EVENT_TYPES = {
    "session_start": EventType.SESSION_START,
    "session_compact": EventType.COMPACTED,
    "before_agent_start": EventType.PROMPT,
    "command": EventType.COMMAND,
    "tool_call": EventType.BEFORE_CALL,
    "tool_result": EventType.AFTER_CALLS,
    "thinking": EventType.REASONING,
    "agent_before_settle": EventType.STOP,
    "session_shutdown": EventType.SESSION_END,
}
SETUP = HookSetup(
    name="pi",
    title="Pi",
    program="pi",
    file=".pi/extensions/driftctl.js",
    user_dir=("PI_CODING_AGENT_DIR", "", ".pi/agent"),
    user_file="extensions/driftctl.js",
    shared_files=("driftctl.js",),
    trust_hint="Start `pi` here, and trust the project. "
    "With `-p`, add `--approve`, or the extension is silently skipped.",
)


def read(payload: Record) -> Event | None:
    data = record(payload.get("event"))
    if not (event := parse_event(SETUP.name, _EVENT_TYPES, payload | {"source": data.get("reason")})):
        return None
    event = event._replace(can_ask=payload.get("hasUI") is True, streams_reasoning=True)
    match event.type:
        case EventType.PROMPT:
            return user_prompt(event._replace(text=string(data.get("prompt"))), can_reject=False)
        case EventType.COMMAND:
            return event._replace(text=string(data.get("words")).lower())
        case EventType.BEFORE_CALL | EventType.AFTER_CALLS:
            return event._replace(calls=(_parse_call(data),))
        case EventType.REASONING:
            return event._replace(text=string(data.get("text")), is_partial=data.get("final") is not True)
        case EventType.STOP if string(data.get("outcome")) not in ("", "completed"):  # It does not claim to be done.
            return event._replace(type=EventType.SESSION_END)
    return event


def reply(payload: Record, verdict: Verdict) -> Record:
    return extension_reply(verdict)


def _parse_call(data: Record) -> ToolUse:
    structured = record(data.get("structuredContent"))
    result, failed = structured.get("output", data.get("content")), data.get("isError") is True
    call = ToolUse(
        string(data.get("toolName")),
        data.get("input"),
        failed=failed,
        exit_status=exit_status(structured.get("exit_code")),
        id=string(data.get("toolCallId")),
        cancelled=failed and as_text(result).rstrip().endswith(("Command aborted", "Operation aborted")),
    )
    return with_result(call, result)

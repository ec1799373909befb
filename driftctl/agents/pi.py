"""What driftctl's extension for Pi sends: Pi's own event, inside an object with the session's facts."""

from driftctl.agents.payloads import Payload, Reply, as_text, event_of, from_the_user, part, start_of, text
from driftctl.model.agent_events import ALLOW, Event, EventType, Verdict
from driftctl.model.calls import ToolUse

NAME = "pi"
_MOMENTS = {
    "session_compact": EventType.COMPACTED,
    "before_agent_start": EventType.PROMPT,
    "command": EventType.COMMAND,
    "tool_call": EventType.BEFORE_CALL,
    "tool_result": EventType.AFTER_CALLS,
    "thinking": EventType.REASONING,
    "agent_before_settle": EventType.STOP,
    "session_shutdown": EventType.SESSION_END,
}


def session_folder(payload: Payload) -> str:
    return text(payload, "cwd")


def read(payload: Payload) -> Event | None:
    name, own = text(payload, "hook_event_name"), part(payload, "event")
    moment = start_of(text(own, "reason")) if name == "session_start" else _MOMENTS.get(name)
    if not moment:
        return None
    event = event_of(NAME, moment, payload)._replace(can_ask=payload.get("hasUI") is True, streams_reasoning=True)
    match moment:
        case EventType.PROMPT:
            # It cannot turn a prompt down, so one that looks like a command is a request all the same.
            prompt = event._replace(text=text(own, "prompt"))
            return prompt if (told := from_the_user(prompt)) and told.type is EventType.COMMAND else told
        case EventType.COMMAND:
            return event._replace(text=text(own, "words").lower())
        case EventType.BEFORE_CALL | EventType.AFTER_CALLS:
            return event._replace(calls=(_call(own),))
        case EventType.REASONING:
            return event._replace(text=text(own, "text"), is_partial=own.get("final") is not True)
        case EventType.STOP if text(own, "outcome") not in ("", "completed"):  # Nobody has said that the work is done.
            return event._replace(type=EventType.SESSION_END)
    return event


def reply(payload: Payload, verdict: Verdict) -> Reply:
    return {} if verdict == ALLOW else {key: value for key, value in verdict._asdict().items() if value}


def _call(own: Payload) -> ToolUse:
    facts = part(own, "structuredContent")
    status = facts.get("exit_code")
    result = text(facts, "output") if "output" in facts else as_text(own.get("content"))
    failed = own.get("isError") is True
    return ToolUse(
        text(own, "toolName"),
        own.get("input"),
        result,
        failed=failed,
        exit_status=status if isinstance(status, int) and 0 <= status < 1 << 31 else None,
        id=text(own, "toolCallId"),
        cancelled=failed and result.rstrip().endswith(("Command aborted", "Operation aborted")),
    )

"""Reads the payloads of clients with no adapter, such as VS Code, that run the hooks in Claude Code's settings.

Their work is recorded and never judged: a result may lack its exit status, and a subagent looks like its parent.
"""

from driftctl.agents import payloads
from driftctl.model.agent_events import Agent, Event, EventType
from driftctl.text.json_fields import Record, string

_CLIENT = "other"
_EVENT_TYPES = {
    "sessionstart": EventType.SESSION_START,
    "userpromptsubmit": EventType.PROMPT,
    "beforesubmitprompt": EventType.PROMPT,
    "pretooluse": EventType.BEFORE_CALL,
    "posttooluse": EventType.AFTER_CALLS,
    "posttoolusefailure": EventType.AFTER_CALLS,
    "stop": EventType.STOP,
    "sessionend": EventType.SESSION_END,
}


def read(payload: Record) -> Event | None:
    name = string(payload.get("hook_event_name") or payload.get("hookEventName")).lower()
    if not (event_type := _EVENT_TYPES.get(name)):
        return None
    if event_type is EventType.STOP and payload.get("status") in ("aborted", "error"):
        event_type = EventType.INTERRUPTED
    task = string(payload.get("conversation_id") or payload.get("session_id") or payload.get("sessionId"))
    call = payloads.parse_call(payload, failed=name.endswith("failure")).with_unknown_result()
    return Event(
        event_type,
        Agent(_CLIENT, task or _CLIENT),
        calls=(call,) if name.startswith(("pretool", "posttool")) else (),
        text=string(payload.get("prompt")) if event_type is EventType.PROMPT else "",
        folder=string(payload.get("cwd")),
        stamp="" if call.id else payloads.as_text(payload.get("timestamp")),
        is_judged=False,
    )

"""The adapter for Cursor's hooks. It follows Cursor's reference, and has not been run with Cursor itself."""

from driftctl.agents import payloads
from driftctl.agents.adapter import HookSetup
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record, count, parse_json, record, string

_EVENT_TYPES = {
    "sessionStart": EventType.SESSION_START,
    "beforeSubmitPrompt": EventType.PROMPT,
    "preToolUse": EventType.BEFORE_CALL,
    "postToolUse": EventType.AFTER_CALLS,
    "postToolUseFailure": EventType.AFTER_CALLS,
    "stop": EventType.STOP,
    "sessionEnd": EventType.SESSION_END,
}
SETUP = HookSetup(
    name="cursor",
    title="Cursor",
    program="cursor-agent",
    file=".cursor/hooks.json",
    user_dir=("", "", ".cursor"),
    user_file="hooks.json",
    shared_files=("hooks.json",),
    trust_hint="Open this folder in Cursor, and trust it. These hooks are not tested with Cursor itself.",
    global_hint="Start Cursor again. These hooks are not tested with Cursor itself.",
    events=tuple(_EVENT_TYPES),
    status_command="driftctl status",
    is_flat=True,
)


def read(payload: Record) -> Event | None:
    event = payloads.parse_event(SETUP.name, _EVENT_TYPES, payload | {"session_id": payload.get("conversation_id")})
    if not event or payload.get("workspace_roots") == []:  # With no folder open, a global hook runs in ~/.cursor.
        return None
    event = event._replace(can_stop=False)
    match event.type:
        case EventType.PROMPT:
            return payloads.user_prompt(event)
        case EventType.BEFORE_CALL:
            return event._replace(calls=(payloads.parse_call(payload),))
        case EventType.AFTER_CALLS:
            return event._replace(calls=(_finished_call(payload),))
        case EventType.STOP if payload.get("status") in ("aborted", "error"):
            return event._replace(type=EventType.INTERRUPTED)
    return event._replace(was_sent_back=count(payload.get("loop_count")) > 0)


def reply(payload: Record, verdict: Verdict) -> Record:
    """A reply that does not fit an event's schema blocks the call, so each event gets only its own fields."""
    is_refusal = verdict.action not in (Action.ALLOW, Action.HINT)
    match payload["hook_event_name"]:
        case "preToolUse" if is_refusal:
            shown = verdict.notice or verdict.reason
            return {"permission": "deny", "agent_message": verdict.reason, "user_message": shown}
        case "beforeSubmitPrompt" if is_refusal:
            return {"continue": False, "user_message": verdict.reason}
        case "stop" if is_refusal:
            return {"followup_message": verdict.reason}
        case "sessionStart" | "postToolUse" | "postToolUseFailure" if verdict.reason:
            return {"additional_context": verdict.reason}
    return {}


def _finished_call(payload: Record) -> ToolUse:
    if payload["hook_event_name"] == "postToolUseFailure":
        cancelled = payload.get("is_interrupt") is True or payload.get("failure_type") == "permission_denied"
        call = payloads.parse_call(payload, failed=True, cancelled=cancelled)
        return payloads.with_result(call, payload.get("error_message"))
    call, output = payloads.parse_call(payload), payload.get("tool_output")
    fields = record(parse_json(output) if isinstance(output, str) else output)
    if call.tool != "Shell":
        return payloads.with_result(call._replace(failed=False), fields or output)
    status = payloads.exit_status(fields.get("exitCode"))
    streams = [string(fields[it]) for it in ("output", "stdout", "stderr") if it in fields]
    call = call._replace(failed=None if status is None else status != 0, exit_status=status)
    return payloads.with_result(call, streams or None)

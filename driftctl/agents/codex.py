"""Codex's hooks."""

from driftctl.agents.payloads import (
    Payload,
    Reply,
    as_text,
    call_of,
    context_reply,
    event_of,
    from_the_user,
    specific,
    start_of,
    text,
)
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.toolcalls.read_only import is_read_only

NAME = "codex"
_MOMENTS = {
    "UserPromptSubmit": EventType.PROMPT,
    "PreToolUse": EventType.BEFORE_CALL,
    "PostToolUse": EventType.AFTER_CALLS,
    "SubagentStart": EventType.SUBAGENT_START,
    "SubagentStop": EventType.SUBAGENT_STOP,
    "Stop": EventType.STOP,
    "SessionEnd": EventType.SESSION_END,
}


def session_folder(payload: Payload) -> str:
    """With a call, `cwd` is that call's own folder, but the hook is started in the session's."""
    return "" if "tool_name" in payload else text(payload, "cwd")


def read(payload: Payload) -> Event | None:
    name = text(payload, "hook_event_name")
    moment = start_of(text(payload, "source")) if name == "SessionStart" else _MOMENTS.get(name)
    if not moment:
        return None
    event = event_of(NAME, moment, payload)._replace(can_stop=False)
    if moment is EventType.PROMPT:
        return from_the_user(event)
    if moment is EventType.BEFORE_CALL:
        return event._replace(calls=(call_of(payload),), fails_silently=text(payload, "tool_name") == "apply_patch")
    return event._replace(calls=(_finished(payload),)) if moment is EventType.AFTER_CALLS else event


def reply(payload: Payload, verdict: Verdict) -> Reply:
    answer = context_reply(payload, verdict)
    if verdict.action in (Action.ALLOW, Action.HINT):
        return answer
    if text(payload, "hook_event_name") != "PreToolUse":
        return answer | {"decision": "block", "reason": verdict.reason}
    # With `ask`, `continue` or any key that it does not know, Codex runs the tool.
    return specific(payload, permissionDecision="deny", permissionDecisionReason=verdict.reason)


def _finished(payload: Payload) -> ToolUse:
    result, call = as_text(payload.get("tool_response")), call_of(payload)
    if call.tool == "apply_patch":
        return call_of(payload, result=result, failed=False)
    status = None
    if call.tool == "Bash" and not is_read_only(call):
        # In the payload, a command that failed looks like one that passed.
        from driftctl.transcripts.codex_exit_status import exit_status

        status = exit_status(text(payload, "transcript_path"), call.id)
    return call_of(payload, result=result, failed=None if status is None else status != 0, exit_status=status)

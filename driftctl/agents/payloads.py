"""The parts of hook payloads and replies that clients have in common. Any field may be missing or of a wrong type."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from driftctl.model.agent_events import ALLOW, SIGNATURE, Action, Agent, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record, string

COMMON_EVENTS = {
    "SessionStart": EventType.SESSION_START,
    "UserPromptSubmit": EventType.PROMPT,
    "PreToolUse": EventType.BEFORE_CALL,
    "PostToolUse": EventType.AFTER_CALLS,
    "Stop": EventType.STOP,
    "Interrupt": EventType.INTERRUPTED,
    "SessionEnd": EventType.SESSION_END,
    "SubagentStart": EventType.SUBAGENT_START,
    "SubagentStop": EventType.SUBAGENT_STOP,
}
"""The hooks that Claude Code and Codex both have."""
_CHAT_COMMANDS = ("prompts", "undo", "status", "reset", "calibrate", "mistaken", "exclude", "help")


def as_text(result: object) -> str:
    """Return a tool's result as text. It may be a string, a list of content blocks, or any other JSON."""
    if isinstance(result, list):
        return "\n".join(map(as_text, result))
    if isinstance(result, dict) and isinstance(result.get("text"), str):
        return string(result["text"])
    if isinstance(result, dict):  # Not as JSON, which would make one line of a whole file.
        return "\n".join(f"{string(key)}: {as_text(value)}" for key, value in sorted(result.items()))
    return "" if result is None else string(str(result))


def parse_event(client: str, event_types: Mapping[str, EventType], payload: Record) -> Event | None:
    """Build an event from the fields that all clients name alike. Return None for a hook not in `event_types`."""
    if not (event_type := event_types.get(string(payload.get("hook_event_name")))):
        return None
    if event_type is EventType.SESSION_START and payload.get("source") == "compact":
        event_type = EventType.COMPACTED
    elif event_type is EventType.SESSION_START and payload.get("source") in ("resume", "fork", "reload"):
        event_type = EventType.SESSION_RESUMED
    session, subagent = string(payload.get("session_id")), string(payload.get("agent_id"))
    return Event(
        event_type,
        Agent(client, session or client, subagent, subagent and string(payload.get("agent_type"))),
        text=string(payload.get("prompt" if event_type is EventType.PROMPT else "last_assistant_message")),
        folder=string(payload.get("cwd")),
        transcript=string(payload.get("transcript_path")),
        was_sent_back=payload.get("stop_hook_active") is True,
    )


def parse_call(payload: Record, **outcome: Any) -> ToolUse:
    tool, call_id = string(payload.get("tool_name")), string(payload.get("tool_use_id"))
    return ToolUse(tool, payload.get("tool_input"), id=call_id, **outcome)


def with_result(call: ToolUse, result: object) -> ToolUse:
    """Add the result from a payload's field. A field that is missing does not mean that there was no output."""
    return call.with_unknown_result() if result is None else call._replace(result=as_text(result))


def read_tail(path: str, size: int) -> str:
    """Read the whole lines among the last `size` bytes of a file, or nothing if it cannot be read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            start = file.seek(max(0, os.path.getsize(path) - size))
            tail = file.read(size).decode(errors="replace")
            return tail.partition("\n")[2] if start else tail
    return ""


def exit_status(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 31 else None


def user_prompt(prompt: Event, *, can_reject: bool = True) -> Event | None:
    """Return the user's request or chat command. Clients also send background results and our refusals as prompts.

    If a hook cannot reject the prompt, one that looks like a chat command still reaches the model as a request.
    """
    from driftctl.transcripts.prompts import extract_prompt

    request = extract_prompt([prompt.text]) if prompt.text.strip() else ""
    if request is None or request.startswith(SIGNATURE):
        return None
    if can_reject and (words := _chat_command(request)) is not None:
        return prompt._replace(type=EventType.COMMAND, text=" ".join(words))
    return prompt._replace(text=request)


def build_reply(payload: Record, verdict: Verdict, refusal: Record) -> Record:
    """Return the reply that Claude Code, Codex and Gemini CLI all accept. Only the fields of a refusal differ."""
    reply: Record = {"systemMessage": verdict.notice} if verdict.notice else {}
    if verdict.action is Action.ALLOW:
        return reply
    if verdict.action is Action.HINT:
        return reply | hook_output(payload, additionalContext=verdict.reason)
    return reply | refusal


def extension_reply(verdict: Verdict) -> Record:
    """Return the reply that driftctl's own extensions read."""
    return {} if verdict == ALLOW else {key: value for key, value in verdict._asdict().items() if value}


def stop_fields(verdict: Verdict) -> Record:
    return {"continue": False, "stopReason": verdict.reason} if verdict.action is Action.STOP else {}


def hook_output(payload: Mapping[str, Any], **fields: str) -> Record:
    return {"hookSpecificOutput": {"hookEventName": string(payload.get("hook_event_name")), **fields}}


def _chat_command(request: str) -> list[str] | None:
    """Return a command's arguments. Without a slash it must match exactly, as a request may start with "driftctl"."""
    name, *words = request.lower().split(maxsplit=4) or [""]
    marks_run = len(words) == 2 and words[0] in ("mistaken", "exclude") and (words[1].isdecimal() or words[1] == "last")
    undoes_prompt = len(words) == 3 and words[:2] == ["undo", "--prompt"]
    is_exact = marks_run or undoes_prompt or (len(words) == 1 and words[0] in _CHAT_COMMANDS)
    return words if name == "/driftctl" or (name == "driftctl" and is_exact) else None

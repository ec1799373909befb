"""Gemini CLI's hooks."""

import json
import os
import zlib

from driftctl.agents.payloads import (
    Payload,
    Reply,
    as_text,
    call_of,
    context_reply,
    event_of,
    from_the_user,
    part,
    start_of,
    text,
)
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse

NAME = "gemini"
_MOMENTS = {
    "BeforeAgent": EventType.PROMPT,
    "BeforeTool": EventType.BEFORE_CALL,
    "AfterTool": EventType.AFTER_CALLS,
    "AfterAgent": EventType.STOP,
    "SessionEnd": EventType.SESSION_END,
}
_FOOTER = ("Error", "Exit Code", "Signal", "Background PIDs", "Process Group PGID")


def session_folder(payload: Payload) -> str:
    return text(payload, "cwd")


def read(payload: Payload) -> Event | None:
    name = text(payload, "hook_event_name")
    moment = start_of(text(payload, "source")) if name == "SessionStart" else _MOMENTS.get(name)
    if not moment:
        return None
    event = event_of(NAME, moment, payload)._replace(stamp=text(payload, "timestamp"), hides_subagents=True)
    if moment is EventType.PROMPT:
        return from_the_user(event)
    if moment is EventType.STOP:
        return event._replace(text=text(payload, "prompt_response"))
    if text(payload, "tool_name") == "invoke_agent":
        return _delegation(event, payload)
    if moment in (EventType.BEFORE_CALL, EventType.AFTER_CALLS):
        call = call_of(payload) if moment is EventType.BEFORE_CALL else _finished(payload)
        folder = os.path.join(event.folder, text(part(payload, "tool_input"), "dir_path"))
        return event._replace(calls=(call,), folder=folder)
    return event


def reply(payload: Payload, verdict: Verdict) -> Reply:
    answer = context_reply(payload, verdict)
    if verdict.action in (Action.ALLOW, Action.HINT):
        return answer
    if text(payload, "hook_event_name") == "AfterTool":
        # A subagent that has returned cannot be sent back, and a denial would replace its result.
        return context_reply(payload, verdict._replace(action=Action.HINT))
    answer |= {"decision": "deny", "reason": verdict.reason}
    return answer | {"continue": False, "stopReason": verdict.reason} if verdict.action is Action.STOP else answer


def _delegation(event: Event, payload: Payload) -> Event:
    """The call that runs a subagent is the only sign of one."""
    given = part(payload, "tool_input")
    name = f"{zlib.crc32(json.dumps(given, sort_keys=True).encode()):08x}"
    agent = event.agent._replace(subagent=name, subagent_type=text(given, "agent_name"))
    if event.type is EventType.BEFORE_CALL:
        return event._replace(type=EventType.SUBAGENT_START, agent=agent)
    return event._replace(
        type=EventType.SUBAGENT_STOP,
        agent=agent,
        text=f"{text(given, 'prompt')}\n{as_text(part(payload, 'tool_response').get('llmContent'))}",
    )


def _finished(payload: Payload) -> ToolUse:
    response = part(payload, "tool_response")
    content = as_text(response.get("llmContent"))
    if response.get("error"):
        return call_of(payload, result=text(part(response, "error"), "message") or content, failed=True)
    if text(payload, "tool_name") != "run_shell_command":
        return call_of(payload, result=content, failed=False)
    if content.startswith(("Command was cancelled", "Command was automatically cancelled")):
        return call_of(payload, result=content, cancelled=True)
    # The model's text ends in facts about the process, one of them an id that is new each time.
    lines = content.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip().split("\n")
    facts: dict[str, str] = {}
    while lines and (fact := lines[-1].partition(": "))[0] in _FOOTER and fact[0] not in facts:
        facts[fact[0]] = lines.pop().partition(": ")[2]
    in_background = part(payload, "tool_input").get("is_background") is True
    code = facts.get("Exit Code", "" if in_background or "Signal" in facts else "0")
    status = int(code) if code.isdecimal() and len(code) < 10 else None
    return call_of(
        payload,
        result=text(response, "returnDisplay") or "\n".join(lines).removeprefix("Output: "),
        failed=None if status is None else status != 0,
        exit_status=status,
        in_background=in_background,
    )

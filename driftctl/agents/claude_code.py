"""Claude Code's hooks."""

import os
import re
from contextlib import suppress

from driftctl.agents.payloads import (
    Payload,
    Reply,
    as_text,
    call_of,
    context_reply,
    event_of,
    from_the_user,
    part,
    parts,
    specific,
    start_of,
    text,
)
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse

NAME = "claude-code"
_MOMENTS = {
    "UserPromptSubmit": EventType.PROMPT,
    "PreToolUse": EventType.BEFORE_CALL,
    "PostToolUse": EventType.AFTER_CALLS,
    "PostToolUseFailure": EventType.AFTER_CALLS,
    "PostToolBatch": EventType.AFTER_CALLS,
    "SubagentStart": EventType.SUBAGENT_START,
    "SubagentStop": EventType.SUBAGENT_STOP,
    "TaskCompleted": EventType.TASK_DONE,
    "Stop": EventType.STOP,
    "SessionEnd": EventType.SESSION_END,
}
_ERROR = "<tool_use_error>"
_NOT_THE_CALLS_FAULT = ("Cancelled", "Sibling tool call errored")
_TAIL = 8192
"""Bytes from the end of a long output, where a runner's summary is."""


def session_folder(payload: Payload) -> str:
    return text(payload, "cwd")


def read(payload: Payload) -> Event | None:
    name = text(payload, "hook_event_name")
    moment = start_of(text(payload, "source")) if name == "SessionStart" else _MOMENTS.get(name)
    if not moment:
        return None
    event = event_of(NAME, moment, payload)
    if moment is EventType.PROMPT:
        return _notification(event) if event.text.lstrip().startswith("<task-notification>") else from_the_user(event)
    if moment is EventType.SUBAGENT_STOP and not event.agent.subagent_type:  # It only wrote a summary for compaction.
        return None
    if moment is EventType.TASK_DONE:
        return event._replace(text=f"{text(payload, 'task_subject')}\n{text(payload, 'task_description')}")
    return event._replace(
        calls=_calls(name, payload),
        can_ask=os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1",
        is_partial=any(it.get("status") in (None, "running", "pending") for it in parts(payload, "background_tasks")),
    )


def reply(payload: Payload, verdict: Verdict) -> Reply:
    answer = context_reply(payload, verdict)
    if verdict.action in (Action.ALLOW, Action.HINT):
        return answer
    if (
        text(payload, "hook_event_name") == "PreToolUse"
    ):  # Ending the run does not by itself keep the tool from running.
        decision = "ask" if verdict.action is Action.ASK else "deny"
        answer |= specific(payload, permissionDecision=decision, permissionDecisionReason=verdict.reason)
    else:
        answer |= {"decision": "block", "reason": verdict.reason}
    return answer | {"continue": False, "stopReason": verdict.reason} if verdict.action is Action.STOP else answer


def _calls(name: str, payload: Payload) -> tuple[ToolUse, ...]:
    match name:
        case "PreToolUse":
            return (call_of(payload),)
        case "PostToolUse":
            return (_succeeded(payload),)
        case "PostToolUseFailure":
            return (_failed(payload),)
        case "PostToolBatch":
            return tuple(map(_in_a_batch, parts(payload, "tool_calls")))
    return ()


def _succeeded(payload: Payload) -> ToolUse:
    response = part(payload, "tool_response")
    if "stdout" not in response:
        return call_of(payload, result=as_text(payload.get("tool_response")), failed=False)
    output = (text(response, "stdout"), _end_of(text(response, "persistedOutputPath")), text(response, "stderr"))
    in_background, cancelled = bool(response.get("backgroundTaskId")), response.get("interrupted") is True
    # The client also reports here a status above 0 that it takes to be harmless, as from a grep with no match.
    is_zero = not (in_background or cancelled or response.get("exitMeaning") or "returnCodeInterpretation" in response)
    return call_of(
        payload,
        result="\n".join(filter(None, output)),
        failed=False,
        exit_status=0 if is_zero else None,
        in_background=in_background,
        cancelled=cancelled,
    )


def _failed(payload: Payload) -> ToolUse:
    error = text(payload, "error")
    first, _, rest = error.partition("\n")
    code = first.removeprefix("Exit code ")
    status = int(code) if code != first and code.isdecimal() and len(code) < 10 else None
    return call_of(
        payload,
        result=error if status is None else rest,
        failed=True,
        exit_status=status,
        cancelled=payload.get("is_interrupt") is True,
    )


def _in_a_batch(call: Payload) -> ToolUse:
    """Only here is a call reported that could not be tried. Any other has been reported already, or was denied."""
    result = as_text(call.get("tool_response"))
    if result.startswith(_ERROR) and not result.removeprefix(_ERROR).startswith(_NOT_THE_CALLS_FAULT):
        return call_of(call, result=result.removeprefix(_ERROR).removesuffix("</tool_use_error>"), failed=True)
    return call_of(call, cancelled=True)


def _notification(event: Event) -> Event | None:
    """The end of background work comes as a prompt. Only a command's has an exit code."""
    fields = dict(reversed(re.findall(r"(?m)^<(tool-use-id|output-file|summary)>(.*)</\1>$", event.text)))
    if not (code := re.search(r"exit code (\d{1,3})\)?$", fields.get("summary", ""))) or "tool-use-id" not in fields:
        return None
    output, status = _end_of(fields.get("output-file", "")), int(code[1])
    call = ToolUse("Bash", None, output, failed=status != 0, exit_status=status, id=fields["tool-use-id"])
    return event._replace(type=EventType.BACKGROUND_END, calls=(call,), text="")


def _end_of(path: str) -> str:
    """A payload has only the start of a long output, and none of one from the background."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            start = file.seek(max(0, os.path.getsize(path) - _TAIL))
            tail = file.read(_TAIL).decode(errors="replace")
            return tail.partition("\n")[2] if start else tail
    return ""

"""The adapter for GitHub Copilot CLI's hooks. Under Claude Code's event names, it sends much the same fields."""

import re
import time

from driftctl.agents import payloads
from driftctl.agents.adapter import HookSetup
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record, parse_json, record, string

_EVENT_TYPES = {
    "SessionStart": EventType.SESSION_START,
    "UserPromptSubmit": EventType.PROMPT,
    "PreToolUse": EventType.BEFORE_CALL,
    "PostToolUse": EventType.AFTER_CALLS,
    "PostToolUseFailure": EventType.AFTER_CALLS,
    "Stop": EventType.STOP,
    "SubagentStop": EventType.SUBAGENT_STOP,
    "SessionEnd": EventType.SESSION_END,
}
SETUP = HookSetup(
    name="copilot",
    title="Copilot CLI",
    program="copilot",
    file=".github/hooks/driftctl.json",
    user_dir=("COPILOT_HOME", "", ".copilot"),
    user_file="hooks/driftctl.json",
    shared_files=("driftctl.json",),
    trust_hint="Start `copilot` here, and trust the folder. It skips the hooks of a folder that is not trusted.",
    events=tuple(_EVENT_TYPES),
    status_command="",
    is_flat=True,
    timeout_key="timeoutSec",
    off_switch=(("disableAllHooks",), True),
)
_EXIT_STATUS = r"\n?<[^<>\n]* with exit code (\d{1,9})>\s*\Z"
_TRANSCRIPT_TAIL = 1 << 18
_TRANSCRIPT_WAIT = 1.0


def read(payload: Record) -> Event | None:
    # A subagent has a session id of its own.
    session = payload.get("parent_agent_id") or payload.get("session_id")
    if not (event := payloads.parse_event(SETUP.name, _EVENT_TYPES, payload | {"session_id": session})):
        return None
    event = event._replace(stamp=string(payload.get("timestamp")), can_stop=False)
    match event.type:
        case EventType.PROMPT if event.agent.subagent:
            return event._replace(type=EventType.SUBAGENT_START)
        case EventType.PROMPT if event.text.lstrip().startswith("<system_notification>"):
            return None
        case EventType.PROMPT:
            return payloads.user_prompt(event, can_reject=False)
        case EventType.BEFORE_CALL:
            return event._replace(calls=(payloads.parse_call(payload),))
        case EventType.AFTER_CALLS:
            return event._replace(calls=(_finished_call(payload),))
        case EventType.STOP if event.agent.subagent:  # Its SubagentStop follows.
            return None
        case EventType.STOP:
            return event._replace(text=_last_message(event.transcript, event.stamp))
    return event


def reply(payload: Record, verdict: Verdict) -> Record:
    if verdict.action is Action.ALLOW:
        return {"type": "progress", "message": verdict.notice} if verdict.notice else {}
    if payload["hook_event_name"] in ("Stop", "SubagentStop"):
        return {"decision": "block", "reason": verdict.reason}
    if payload["hook_event_name"] == "PreToolUse" and verdict.action is not Action.HINT:
        return {"permissionDecision": "deny", "permissionDecisionReason": verdict.reason}
    return {"additionalContext": verdict.reason}


def _finished_call(payload: Record) -> ToolUse:
    if payload["hook_event_name"] == "PostToolUseFailure":
        return payloads.with_result(payloads.parse_call(payload, failed=True), payload.get("error"))
    result = record(payload.get("tool_result")).get("text_result_for_llm")
    call = payloads.with_result(payloads.parse_call(payload, failed=False), result)
    if call.tool != "Bash":
        return call
    # A command counts as a success whatever its status, which is in a footer with an id that is new each time.
    if footer := re.search(_EXIT_STATUS, call.result):
        return call._replace(result=call.result[: footer.start()], failed=footer[1] != "0", exit_status=int(footer[1]))
    return call._replace(failed=None, in_background="shellId" in call.result.rstrip().rpartition("\n")[2])


def _last_message(transcript: str, stop_time: str) -> str:
    """Read the closing message, which no payload has. The transcript is written in batches, so it may be behind."""
    deadline = time.monotonic() + _TRANSCRIPT_WAIT
    while True:
        lines = payloads.read_tail(transcript, _TRANSCRIPT_TAIL).split("\n")
        entries = [entry for line in lines if (entry := record(parse_json(line))) and "agentId" not in entry]
        if not entries or string(entries[-1].get("timestamp")) >= stop_time or time.monotonic() > deadline:
            break
        time.sleep(0.02)
    last = next((it for it in reversed(entries) if it.get("type") in ("assistant.message", "user.message")), {})
    message = record(last.get("data")) if last.get("type") == "assistant.message" else {}
    return "" if message.get("toolRequests") else string(message.get("content"))

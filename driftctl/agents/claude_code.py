"""The adapter for Claude Code's hooks."""

import os
import re

from driftctl.agents import payloads
from driftctl.agents.adapter import HookSetup
from driftctl.agents.payloads import as_text, parse_call, read_tail, with_result
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record, record, records, string

_EVENT_TYPES = payloads.COMMON_EVENTS | {
    "PostToolUseFailure": EventType.AFTER_CALLS,
    "PostToolBatch": EventType.AFTER_CALLS,
    "TaskCompleted": EventType.TASK_DONE,
    "StopFailure": EventType.INTERRUPTED,
}
SETUP = HookSetup(
    name="claude-code",
    title="Claude Code",
    program="claude",
    file=".claude/settings.local.json",
    user_dir=("CLAUDE_CONFIG_DIR", "", ".claude"),
    user_file="settings.json",
    shared_files=("settings.json",),
    trust_hint="Start Claude Code again, and trust this folder if it asks. It runs no hook before that.",
    events=tuple(_EVENT_TYPES),
    optional_events=("Interrupt", "StopFailure"),
    slash_command_file="commands/driftctl.md",
    label_key="statusMessage",
    off_switch=(("disableAllHooks",), True),
)
_UNKNOWN = ""
_ERROR_TAG = "<tool_use_error>"
_CANCELLATIONS = ("Cancelled", "Sibling tool call errored")
_TAIL_BYTES = 8192
"""How much to read from the end of a saved output, where a test runner's summary is. A payload has only the start of a
long output, and none of a background one."""


def sender_of(payload: Record) -> str:
    """Return the client that sent a payload. Others run the hooks in Claude Code's settings too."""
    # Claude Code sends no timestamp. Should it start to, its `prompt_id` still tells it apart.
    if "prompt_id" in payload or payload.keys().isdisjoint(("timestamp", "conversation_id")):
        return SETUP.name
    if "cursor_version" in payload:
        return "cursor"
    return "copilot" if os.environ.get("COPILOT_PROJECT_DIR") else _UNKNOWN


def read(payload: Record) -> Event | None:
    if sender_of(payload) == _UNKNOWN:
        from driftctl.agents import other_clients

        return other_clients.read(payload)
    if not (event := payloads.parse_event(SETUP.name, _EVENT_TYPES, payload)):
        return None
    match event.type:
        case EventType.PROMPT if event.text.lstrip().startswith("<task-notification>"):
            return _background_end(event)
        case EventType.PROMPT:
            return payloads.user_prompt(event)
        case EventType.SUBAGENT_STOP if not event.agent.subagent_type:  # It only wrote a summary for compaction.
            return None
        case EventType.TASK_DONE:
            subject, description = string(payload.get("task_subject")), string(payload.get("task_description"))
            return event._replace(text=f"{subject}\n{description}")
    tasks = records(payload.get("background_tasks"))
    return event._replace(
        calls=_calls(payload),
        can_ask=os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1",
        is_partial=any(task.get("status") in (None, "running", "pending") for task in tasks),
    )


def reply(payload: Record, verdict: Verdict) -> Record:
    refusal = {"decision": "block", "reason": verdict.reason}
    if payload.get("hook_event_name") == "PreToolUse":  # Ending the run does not by itself keep the tool from running.
        decision = "ask" if verdict.action is Action.ASK else "deny"
        refusal = payloads.hook_output(payload, permissionDecision=decision, permissionDecisionReason=verdict.reason)
    return payloads.build_reply(payload, verdict, refusal | payloads.stop_fields(verdict))


def _calls(payload: Record) -> tuple[ToolUse, ...]:
    if payload["hook_event_name"] == "PostToolBatch":
        return tuple(map(_batched_call, records(payload.get("tool_calls"))))
    parsers = {"PreToolUse": parse_call, "PostToolUse": _successful_call, "PostToolUseFailure": _failed_call}
    return (parse(payload),) if (parse := parsers.get(payload["hook_event_name"])) else ()


def _successful_call(payload: Record) -> ToolUse:
    response = record(payload.get("tool_response"))
    if not isinstance(response.get("stdout"), str):
        return with_result(parse_call(payload, failed=False), payload.get("tool_response"))
    stdout, stderr, path = (string(response.get(key)) for key in ("stdout", "stderr", "persistedOutputPath"))
    in_background, cancelled = bool(response.get("backgroundTaskId")), response.get("interrupted") is True
    # Claude Code also reports here a non-zero status that it considers harmless, as from a grep with no match.
    is_zero = not (in_background or cancelled or response.get("exitMeaning") or "returnCodeInterpretation" in response)
    return parse_call(
        payload,
        result="\n".join(filter(None, (stdout, read_tail(path, _TAIL_BYTES), stderr))),
        failed=False,
        exit_status=0 if is_zero else None,
        in_background=in_background,
        cancelled=cancelled,
    )


def _failed_call(payload: Record) -> ToolUse:
    call = parse_call(payload, failed=True, cancelled=payload.get("is_interrupt") is True)
    call = with_result(call, payload.get("error"))
    header = re.match(r"Exit code (\d{1,9})(?:\n|\Z)", call.result)
    return call._replace(result=call.result[header.end() :], exit_status=int(header[1])) if header else call


def _batched_call(call: Record) -> ToolUse:
    """Parse a call in a batch. One that could not start appears only here; any other was reported before, or denied."""
    result = as_text(call.get("tool_response"))
    if result.startswith(_ERROR_TAG) and not (error := result.removeprefix(_ERROR_TAG)).startswith(_CANCELLATIONS):
        return parse_call(call, result=error.removesuffix("</tool_use_error>"), failed=True)
    return parse_call(call, cancelled=True)


def _background_end(event: Event) -> Event | None:
    """Parse the prompt that announces the end of background work. Only a command's has an exit code."""
    fields = dict(reversed(re.findall(r"(?m)^<(tool-use-id|output-file|summary)>(.*)</\1>$", event.text)))
    if not (code := re.search(r"exit code (\d{1,3})\)?$", fields.get("summary", ""))) or "tool-use-id" not in fields:
        return None
    output, status = read_tail(fields.get("output-file", ""), _TAIL_BYTES), int(code[1])
    call = ToolUse("Bash", None, output, failed=status != 0, exit_status=status, id=fields["tool-use-id"])
    return event._replace(type=EventType.BACKGROUND_END, calls=(call,), text="")

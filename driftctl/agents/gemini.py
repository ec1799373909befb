"""The adapter for Gemini CLI's hooks."""

import json
import os
import zlib

from driftctl.agents import payloads
from driftctl.agents.adapter import HookSetup
from driftctl.agents.payloads import as_text, parse_call
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record, record, string

_EVENT_TYPES = {
    "SessionStart": EventType.SESSION_START,
    "BeforeAgent": EventType.PROMPT,
    "BeforeTool": EventType.BEFORE_CALL,
    "AfterTool": EventType.AFTER_CALLS,
    "AfterAgent": EventType.STOP,
    "SessionEnd": EventType.SESSION_END,
}
SETUP = HookSetup(
    name="gemini",
    title="Gemini CLI",
    program="gemini",
    file=".gemini/settings.json",
    user_dir=("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    user_file="settings.json",
    shared_files=("settings.json",),
    trust_hint="Start `gemini` here, and trust the folder. With `-p`, set GEMINI_CLI_TRUST_WORKSPACE=true: "
    "`--skip-trust` skips the hooks.",
    events=tuple(_EVENT_TYPES),
    slash_command_file="commands/driftctl.toml",
    label_key="name",
    timeout_units_per_second=1000,
    allows_comments=True,
    rejects_byte_order_mark=True,
    off_switch=(("hooksConfig", "enabled"), False),
)
_FOOTER_KEYS = ("Error", "Exit Code", "Signal", "Background PIDs", "Process Group PGID")


def read(payload: Record) -> Event | None:
    if not (event := payloads.parse_event(SETUP.name, _EVENT_TYPES, payload)):
        return None
    event = event._replace(stamp=string(payload.get("timestamp")), hides_subagents=True)
    if event.type is EventType.PROMPT:
        return payloads.user_prompt(event)
    if event.type is EventType.STOP:
        return event._replace(text=string(payload.get("prompt_response")))
    call, response = parse_call(payload), record(payload.get("tool_response"))
    if call.tool == "invoke_agent":
        return _subagent_event(event, record(call.input), response)
    if event.type in (EventType.BEFORE_CALL, EventType.AFTER_CALLS):
        call = call if event.type is EventType.BEFORE_CALL else _with_result(call, response)
        folder = os.path.join(event.folder, string(record(call.input).get("dir_path")))
        return event._replace(calls=(call,), folder=folder)
    return event


def reply(payload: Record, verdict: Verdict) -> Record:
    if payload["hook_event_name"] == "AfterTool" and verdict.action is not Action.ALLOW:
        # A subagent that has returned cannot be sent back, and a denial would replace its result.
        verdict = verdict._replace(action=Action.HINT)
    refusal = {"decision": "deny", "reason": verdict.reason} | payloads.stop_fields(verdict)
    return payloads.build_reply(payload, verdict, refusal)


def _subagent_event(event: Event, tool_input: Record, response: Record) -> Event:
    """Convert an `invoke_agent` call, which is all that Gemini CLI reports of a subagent."""
    name = f"{zlib.crc32(json.dumps(tool_input, sort_keys=True).encode()):08x}"
    agent = event.agent._replace(subagent=name, subagent_type=string(tool_input.get("agent_name")))
    if event.type is EventType.BEFORE_CALL:
        return event._replace(type=EventType.SUBAGENT_START, agent=agent)
    text = f"{string(tool_input.get('prompt'))}\n{as_text(response.get('llmContent'))}"
    return event._replace(type=EventType.SUBAGENT_STOP, agent=agent, text=text)


def _with_result(call: ToolUse, response: Record) -> ToolUse:
    content = as_text(response.get("llmContent"))
    if error := response.get("error"):
        return call._replace(result=string(record(error).get("message")) or content, failed=True)
    if response.get("llmContent") is None:
        return call.with_unknown_result()
    if call.tool != "run_shell_command":
        return call._replace(result=content, failed=False)
    if content.startswith(("Command was cancelled", "Command was automatically cancelled")):
        return call._replace(result=content, cancelled=True)
    # The text for the model ends in a footer about the process, with an id that is new each time.
    lines = content.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip().split("\n")
    footer: dict[str, str] = {}
    while lines and (key := lines[-1].partition(": ")[0]) in _FOOTER_KEYS and key not in footer:
        footer[key] = lines.pop().partition(": ")[2]
    in_background = record(call.input).get("is_background") is True
    code = footer.get("Exit Code", "" if in_background or "Signal" in footer else "0")
    status = int(code) if code.isdecimal() and len(code) < 10 else None
    return call._replace(
        result=string(response.get("returnDisplay")) or "\n".join(lines).removeprefix("Output: "),
        failed=None if status is None else status != 0,
        exit_status=status,
        in_background=in_background,
    )

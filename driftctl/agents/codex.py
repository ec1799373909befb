"""The adapter for Codex's hooks."""

from driftctl.agents import payloads
from driftctl.agents.adapter import HookSetup
from driftctl.model.agent_events import Action, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.json_fields import Record
from driftctl.toolcalls.read_only import is_read_only

SETUP = HookSetup(
    name="codex",
    title="Codex",
    program="codex",
    file=".codex/hooks.json",
    user_dir=("CODEX_HOME", "", ".codex"),
    user_file="hooks.json",
    shared_files=("hooks.json", "config.toml"),
    trust_hint="Start `codex` here, trust the project, and approve the hooks. Until then it silently skips them.",
    global_hint="Start `codex`, and approve the hooks. Until then it silently skips them.",
    events=tuple(payloads.COMMON_EVENTS),
    optional_events=("Interrupt",),
    status_command="driftctl status",
    rejects_byte_order_mark=True,
    repository_wide=True,
)


def read(payload: Record) -> Event | None:
    if not (event := payloads.parse_event(SETUP.name, payloads.COMMON_EVENTS, payload)):
        return None
    event = event._replace(can_stop=False)
    match event.type:
        case EventType.PROMPT:
            return payloads.user_prompt(event)
        case EventType.BEFORE_CALL:
            call = payloads.parse_call(payload)
            return event._replace(calls=(call,), fails_silently=call.tool == "apply_patch")
        case EventType.AFTER_CALLS:
            return event._replace(calls=(_finished_call(payload, event.transcript),))
    return event


def reply(payload: Record, verdict: Verdict) -> Record:
    if payload["hook_event_name"] == "PreToolUse" and verdict.action not in (Action.ALLOW, Action.HINT):
        # With `ask`, `continue` or any key that it does not know, Codex runs the tool.
        return payloads.hook_output(payload, permissionDecision="deny", permissionDecisionReason=verdict.reason)
    return payloads.build_reply(payload, verdict, {"decision": "block", "reason": verdict.reason})


def _finished_call(payload: Record, transcript: str) -> ToolUse:
    call = payloads.with_result(payloads.parse_call(payload), payload.get("tool_response"))
    if call.tool == "apply_patch":
        return call._replace(failed=False)
    if call.tool == "Bash" and not is_read_only(call):
        # In the payload, a command that failed looks like one that passed.
        from driftctl.transcripts.codex_exit_status import exit_status

        if (status := exit_status(transcript, call.id)) is not None:
            return call._replace(failed=status != 0, exit_status=status)
    return call

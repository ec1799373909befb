"""The adapter for driftctl's opencode plugin, which names its events and fields as Claude Code does."""

from driftctl.agents import payloads
from driftctl.agents.adapter import HookSetup
from driftctl.model.agent_events import Event, EventType, Verdict
from driftctl.model.calls import ToolUse, Usage
from driftctl.text.json_fields import Record, count, record, string

_EVENT_TYPES = payloads.COMMON_EVENTS | {"PostToolUseFailure": EventType.AFTER_CALLS, "Usage": EventType.USAGE}
SETUP = HookSetup(
    name="opencode",
    title="opencode",
    program="opencode",
    file=".opencode/plugins/driftctl.js",
    user_dir=("XDG_CONFIG_HOME", "opencode", ".config/opencode"),
    user_file="plugins/driftctl.js",
    shared_files=("driftctl.js",),
    trust_hint="Start `opencode` here. It loads plugins when it starts, with no question of trust.",
    status_command="",
)
_CANCELLATIONS = ("Tool execution aborted", "The user rejected permission")


def read(payload: Record) -> Event | None:
    if not (event := payloads.parse_event(SETUP.name, _EVENT_TYPES, payload)):
        return None
    event = event._replace(can_send_back=False)
    match event.type:
        case EventType.PROMPT:
            return payloads.user_prompt(event._replace(text=_unquoted(event.text)), can_reject=False)
        case EventType.BEFORE_CALL:
            return event._replace(calls=(payloads.parse_call(payload),))
        case EventType.AFTER_CALLS:
            return event._replace(calls=(_finished_call(payload),))
        case EventType.USAGE:
            return event._replace(usage=(_usage(payload),))
    return event


def reply(payload: Record, verdict: Verdict) -> Record:
    return payloads.extension_reply(verdict)


def _unquoted(prompt: str) -> str:
    """`opencode run` puts quotes around an argument that has a space."""
    is_quoted = prompt[:1] == prompt[-1:] == '"' and '"' not in prompt[1:-1].replace('\\"', "")
    return prompt[1:-1].replace('\\"', '"') if is_quoted else prompt


def _finished_call(payload: Record) -> ToolUse:
    if payload["hook_event_name"] == "PostToolUseFailure":
        call = payloads.with_result(payloads.parse_call(payload, failed=True), payload.get("error"))
        return call._replace(cancelled=call.result.startswith(_CANCELLATIONS))
    call = payloads.with_result(payloads.parse_call(payload, failed=False), payload.get("output"))
    if call.tool != "bash":
        return call
    status = payloads.exit_status(payload.get("exit"))  # A command that was killed has none.
    return call._replace(failed=status != 0, exit_status=status)


def _usage(payload: Record) -> Usage:
    tokens, cost = record(payload.get("tokens")), payload.get("cost")
    cache = record(tokens.get("cache"))
    return Usage(
        string(payload.get("id")),
        string(payload.get("model")) or None,
        count(tokens.get("input")),
        count(tokens.get("output")) + count(tokens.get("reasoning")),
        count(cache.get("read")),
        count(cache.get("write")),
        usd=cost if isinstance(cost, int | float) and 0 < cost < 1e9 else None,  # It is 0 for an unknown price.
    )

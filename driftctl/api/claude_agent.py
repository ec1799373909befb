"""Hooks for the Claude Agent SDK, which is imported only when they are asked for."""

from collections.abc import Mapping
from typing import Any

from driftctl.agents.payloads import as_text, hook_output
from driftctl.api.logs import log
from driftctl.guard.brake.in_process_run import Ask, InProcessRun
from driftctl.guard.brake.named_brake import NamedBrake
from driftctl.model.agent_events import SIGNATURE
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import records, string

_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SubagentStop")
_MAX_OPEN_RUNS = 1000
"""A stopped or interrupted run gets no final hook, so the oldest run is ended when there are this many."""


def sdk_hooks(brake: NamedBrake, ask: Ask | None) -> dict[Any, list[Any]]:
    try:
        from claude_agent_sdk import HookMatcher
    except ImportError as error:
        raise DriftError("These hooks need the Claude Agent SDK: pip install claude-agent-sdk") from error
    handler = _HookHandler(brake, ask)
    return {event: [HookMatcher(hooks=[handler.handle])] for event in _EVENTS}


class _HookHandler:
    """The SDK runs each hook in an asyncio task of its own, so runs are keyed by session and subagent."""

    def __init__(self, brake: NamedBrake, ask: Ask | None) -> None:
        self._brake, self._ask = brake, ask
        self._runs: dict[tuple[str, str], InProcessRun] = {}

    async def handle(self, payload: Any, tool_use_id: str | None = None, context: object = None) -> Any:
        try:
            return self._reply(payload)
        except Exception as error:
            self._brake.report_error("skipped a hook", error)
            return {}

    def _reply(self, payload: Mapping[str, Any]) -> dict[str, Any]:
        agent = string(payload.get("session_id")), string(payload.get("agent_id"))
        match event := string(payload.get("hook_event_name")):
            case "UserPromptSubmit" if not string(payload.get("prompt")).lstrip().startswith("<task-notification>"):
                self._end(agent, by_itself=False)
            case "PreToolUse" if reason := self._open_run(agent).admit_call():
                denial = hook_output(payload, permissionDecision="deny", permissionDecisionReason=SIGNATURE + reason)
                return denial | {"continue_": False, "stopReason": SIGNATURE + reason}
            case "PostToolUse" | "PostToolUseFailure" if (run := self._runs.get(agent)) and run.wants_calls:
                failed = event == "PostToolUseFailure"
                result = as_text(payload.get("error" if failed else "tool_response"))
                run.add_call(string(payload.get("tool_name")), payload.get("tool_input"), result, failed=failed)
            case "SubagentStop":
                self._end(agent, by_itself=True)
            case "Stop" if not any(it.get("status") == "running" for it in records(payload.get("background_tasks"))):
                self._end(agent, by_itself=True)
        return {}

    def _open_run(self, agent: tuple[str, str]) -> InProcessRun:
        if agent not in self._runs:
            if len(self._runs) >= _MAX_OPEN_RUNS:
                self._end(next(iter(self._runs)), by_itself=False)
            self._runs[agent] = InProcessRun(self._brake, "", self._ask, log, subagent=agent[1])
        return self._runs[agent]

    def _end(self, agent: tuple[str, str], *, by_itself: bool) -> None:
        if run := self._runs.pop(agent, None):
            run.end(by_itself=by_itself)

"""Parses a request to a model: which agent sent it, and how far its run has come."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from driftctl.model.agent_events import Agent
from driftctl.model.calls import Message, ToolUse
from driftctl.model.llm_messages import PROXY, LlmRequest
from driftctl.text.json_fields import Record, parse_json, record, records, string, texts
from driftctl.text.redaction import redact_name
from driftctl.transcripts.entries import Entry, Prompt, ToolCall, ToolResult
from driftctl.transcripts.llm_api import anthropic_messages, openai_chat, openai_responses
from driftctl.transcripts.llm_api.histories import history_messages, pair_results
from driftctl.transcripts.llm_api.protocols import ApiProtocol
from driftctl.transcripts.prompts import is_summary

_TASK_HEADER = "x-driftctl-task"
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id", "x-session-affinity")
_CLAUDE_AGENT, _CODEX_THREAD, _CODEX_TURN = "x-claude-code-agent-id", "thread-id", "x-codex-turn-metadata"
IDENTITY_HEADERS = (_TASK_HEADER, *_SESSION_HEADERS, _CLAUDE_AGENT, _CODEX_THREAD, _CODEX_TURN, "user-agent")
_MAX_NAME_LENGTH = 200
_HEAD_MESSAGES, _TAIL_MESSAGES = 12, 130
_PARSERS: Mapping[ApiProtocol, Callable[[Record], Iterator[Entry]]] = {
    ApiProtocol.MESSAGES: anthropic_messages.entries,
    ApiProtocol.CHAT: openai_chat.entries,
    ApiProtocol.RESPONSES: openai_responses.entries,
}
_SUMMARY_PROMPT = "Respond with plain text only — a <summary> block"
_CLIENTS_THAT_FLAG_FAILURES = ("claude-cli/", "pi/")
_MAY_FAIL_UNFLAGGED = r"(?<![^\s;&|(])(?:[ef]?grep|rg|find|diff|cmp|\[)\s|(?:^|[;&|(\n])\s*test\s"
"""Commands whose exit status 1 Claude Code treats as a result, not an error."""
_EXEC_COMMAND = r"""tools\.exec_command\(\s*\{\s*["']?cmd["']?\s*:\s*("(?:[^"\\]|\\.)*")"""


def parse_request(
    protocol: ApiProtocol, body: Record, headers: Mapping[str, str], earlier: LlmRequest | None = None
) -> LlmRequest | None:
    """Return None if the body has no history. If the server stores the history, `earlier` has its pending calls."""
    if not (messages := history_messages(body)):
        return None
    pending = [ToolCall(it.id, it.tool, it.input) for it in earlier.calls] if earlier else []
    entries = list(pair_results([*pending, *(entry for it in messages for entry in parse_message(protocol, it))]))
    prompt_indexes = [n for n, it in enumerate(entries) if isinstance(it, Prompt)]
    last_reply = max((n for n, it in enumerate(entries) if isinstance(it, ToolCall | Message)), default=-1)
    start = prompt_indexes[-1] if prompt_indexes else -1
    last_answered = max((n for n in prompt_indexes if n < last_reply), default=-1)
    calls, latest = _completed_calls(entries[last_answered + 1 :])
    if headers.get("user-agent", "").startswith(_CLIENTS_THAT_FLAG_FAILURES):
        calls[len(calls) - latest :] = map(_infer_exit_status, calls[len(calls) - latest :])
    prompts = [it.text or "" for it in entries if isinstance(it, Prompt)]
    is_new_prompt = start > last_reply
    return LlmRequest(
        _identify_agent(headers, earlier.agent.task if earlier else conversation_id(body) or _task_name(prompts[:1])),
        prompts[-1] if prompts else earlier.prompt if earlier else None,
        is_new_prompt,
        calls[len(calls) - latest :] if is_new_prompt else calls,
        latest,
        [it.text for it in entries[start + 1 :] if isinstance(it, Message) and it.is_reasoning],
        _is_auxiliary(body, headers),
    )


def parse_compaction(
    protocol: ApiProtocol, body: Record, headers: Mapping[str, str], earlier: LlmRequest | None = None
) -> LlmRequest:
    """Parse a request to compact a history, which belongs to no run. It may only name a history that is stored."""
    task = earlier.agent.task if earlier else _task_name([])
    request = parse_request(protocol, body, headers, earlier) or LlmRequest(_identify_agent(headers, task))
    return request._replace(is_auxiliary=True)


def abridge_history(body: Record) -> Record:
    """Drop the middle of a long history. The start identifies the task, and the end is enough to detect a loop."""
    lists = {key: it for key in ("messages", "input") if isinstance(it := body.get(key), list)}
    return body | {key: [*it[:_HEAD_MESSAGES], *it[_HEAD_MESSAGES:][-_TAIL_MESSAGES:]] for key, it in lists.items()}


def conversation_id(body: Record) -> str:
    """Return the id of a conversation that OpenAI stores, or an empty string."""
    return string(record(body.get("conversation")).get("id") or body.get("conversation"))


def parse_message(protocol: ApiProtocol, message: Record) -> Iterator[Entry]:
    has_summary = message.get("role") == "user" and is_summary(texts(message.get("content")))
    if has_summary or message.get("type") == "compaction":
        yield Message("")  # A compaction implies that the model replied to the prompt before it.
    for entry in _PARSERS[protocol](message):
        yield _unwrap_script(entry) if isinstance(entry, ToolCall) else entry


def _infer_exit_status(call: ToolUse) -> ToolUse:
    command = string(record(call.input).get("command")) if call.tool.lower() == "bash" else ""
    has_passed = command and call.failed is False and not call.in_background
    return call._replace(exit_status=0) if has_passed and not re.search(_MAY_FAIL_UNFLAGGED, command) else call


def _unwrap_script(call: ToolCall) -> ToolCall:
    """Codex runs commands from JavaScript. Replace a script whose only tool call is a command with that command."""
    script = string(call.input) if call.tool == "exec" else ""
    if len(re.findall(r"\btools\.\w+\(", script)) == 1 and (match := re.search(_EXEC_COMMAND, script)):
        return call._replace(tool="exec_command", input={"cmd": string(parse_json(match[1]))})
    return call


def _completed_calls(entries: Sequence[Entry]) -> tuple[list[ToolUse], int]:
    """Return the calls that have a result, and how many of them are from the model's last reply."""
    results = {it.id: it for it in entries if isinstance(it, ToolResult)}
    calls: list[ToolUse] = []
    latest, follows_result = 0, False
    for entry in entries:
        if isinstance(entry, ToolCall | Message) and follows_result:
            latest, follows_result = 0, False
        if isinstance(entry, ToolCall) and (result := results.get(entry.id)) and not result.cancelled:
            calls.append(entry.with_result(result))
            latest += 1
        follows_result |= isinstance(entry, ToolResult)
    return calls, latest


def _identify_agent(headers: Mapping[str, str], fallback: str) -> Agent:
    session = next(filter(None, map(headers.get, _SESSION_HEADERS)), "")
    thread = headers.get(_CODEX_THREAD, "") if session else ""
    subagent = headers.get(_CLAUDE_AGENT) or ("" if thread == session else thread)
    task = redact_name(headers.get(_TASK_HEADER, "")) or session or fallback
    return Agent(PROXY, string(task[:_MAX_NAME_LENGTH]), string(subagent[:_MAX_NAME_LENGTH]))


def _task_name(first_prompt: Sequence[str]) -> str:
    return f"{PROXY}-{hashlib.sha256(''.join(first_prompt).encode()).hexdigest()[:8]}"


def _is_auxiliary(body: Record, headers: Mapping[str, str]) -> bool:
    """Whether the request is not part of a run. A client that sends a session header always offers tools in a run."""
    if record(parse_json(headers.get(_CODEX_TURN))).get("request_kind", "turn") != "turn":
        return True
    last_user = next((it for it in reversed(records(body.get("messages"))) if it.get("role") == "user"), {})
    if _SESSION_HEADERS[0] in headers and any(_SUMMARY_PROMPT in it for it in texts(last_user.get("content"))):
        return True
    has_tools = body.get("tools") or any("tools" in it for it in records(body.get("input")))
    return not has_tools and any(it in headers for it in _SESSION_HEADERS)

"""A request to a model: whose it is, and how far its run has come."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from driftctl.model.agent_events import Agent
from driftctl.model.calls import Message, ToolUse
from driftctl.model.llm_messages import PROXY, LlmRequest
from driftctl.text.json_fields import Record, parsed, record, records, string, texts
from driftctl.transcripts.entries import Answer, Called, Entry, Prompt
from driftctl.transcripts.llm_api import anthropic_messages, openai_chat, openai_responses
from driftctl.transcripts.llm_api.histories import messages_in, paired
from driftctl.transcripts.llm_api.protocols import Protocol
from driftctl.transcripts.prompts import is_summary

TASK_HEADER = "x-driftctl-task"
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id", "x-session-affinity")
_CLAUDE_AGENT, _CODEX_THREAD, _CODEX_TURN = "x-claude-code-agent-id", "thread-id", "x-codex-turn-metadata"
NAMING_HEADERS = (TASK_HEADER, *_SESSION_HEADERS, _CLAUDE_AGENT, _CODEX_THREAD, _CODEX_TURN, "user-agent")
_LONGEST_NAME = 200
_FIRST, _LAST = 12, 130
_READERS: Mapping[Protocol, Callable[[Record], Iterator[Entry]]] = {
    Protocol.MESSAGES: anthropic_messages.entries,
    Protocol.CHAT: openai_chat.entries,
    Protocol.RESPONSES: openai_responses.entries,
}
_ASKS_FOR_SUMMARY = "Respond with plain text only — a <summary> block"
_FLAGS_EVERY_FAILURE = ("claude-cli/", "pi/")
_MAY_FAIL_UNFLAGGED = r"(?<![^\s;&|(])(?:[ef]?grep|rg|find|diff|cmp|\[)\s|(?:^|[;&|(\n])\s*test\s"
"""To Claude Code, status 1 from these is an answer and no error."""
_ONE_COMMAND = r"""tools\.exec_command\(\s*\{\s*["']?cmd["']?\s*:\s*("(?:[^"\\]|\\.)*")"""


def question_in(
    protocol: Protocol, body: Record, headers: Mapping[str, str], earlier: LlmRequest | None = None
) -> LlmRequest | None:
    """None if the body holds no history. `earlier` is what the service keeps, with the calls that it awaits."""
    if not (messages := messages_in(body)):
        return None
    awaited = [Called(it.id, it.tool, it.input) for it in earlier.calls] if earlier else []
    entries = list(paired([*awaited, *(entry for it in messages for entry in entries_of(protocol, it))]))
    prompts = [n for n, it in enumerate(entries) if isinstance(it, Prompt)]
    last_reply = max((n for n, it in enumerate(entries) if isinstance(it, Called | Message)), default=-1)
    start = prompts[-1] if prompts else -1
    answered = max((n for n in prompts if n < last_reply), default=-1)
    calls, latest = _calls(entries[answered + 1 :])
    if headers.get("user-agent", "").startswith(_FLAGS_EVERY_FAILURE):
        calls[len(calls) - latest :] = map(_with_status, calls[len(calls) - latest :])
    asked = [it.text or "" for it in entries if isinstance(it, Prompt)]
    is_opening = start > last_reply
    return LlmRequest(
        _agent(headers, earlier.agent.task if earlier else conversation_of(body) or _name_for(asked[:1])),
        asked[-1] if asked else earlier.prompt if earlier else None,
        is_opening,
        calls[len(calls) - latest :] if is_opening else calls,
        latest,
        [it.text for it in entries[start + 1 :] if isinstance(it, Message) and it.is_reasoning],
        _is_aside(body, headers),
    )


def abridged(body: Record) -> Record:
    """Without the middle of a long history. Its start names the task, and its end shows a loop."""
    long = {key: it for key in ("messages", "input") if isinstance(it := body.get(key), list)}
    return body | {key: [*it[:_FIRST], *it[_FIRST:][-_LAST:]] for key, it in long.items()}


def conversation_of(body: Record) -> str:
    """Its id, if OpenAI keeps it."""
    return string(record(body.get("conversation")).get("id") or body.get("conversation"))


def entries_of(protocol: Protocol, message: Record) -> Iterator[Entry]:
    if message.get("type") == "compaction" or (message.get("role") == "user" and is_summary(_own_texts(message))):
        yield Message("")  # So the prompt before it has been answered.
    for entry in _READERS[protocol](message):
        yield _unwrapped(entry) if isinstance(entry, Called) else entry


def _own_texts(message: Record) -> list[str]:
    return texts(message.get("content"))


def _with_status(call: ToolUse) -> ToolUse:
    command = string(record(call.input).get("command")) if call.tool.lower() == "bash" else ""
    has_passed = command and call.failed is False and not call.in_background
    return call._replace(exit_status=0) if has_passed and not re.search(_MAY_FAIL_UNFLAGGED, command) else call


def _unwrapped(call: Called) -> Called:
    """Codex runs a command from a line of JavaScript. One that does nothing else is that command."""
    script = string(call.input) if call.tool == "exec" else ""
    if len(re.findall(r"\btools\.\w+\(", script)) == 1 and (found := re.search(_ONE_COMMAND, script)):
        return call._replace(tool="exec_command", input={"cmd": string(parsed(found[1]))})
    return call


def _calls(entries: Sequence[Entry]) -> tuple[list[ToolUse], int]:
    """Those that have a result, and how many of them came with no result in between."""
    answers = {it.id: it for it in entries if isinstance(it, Answer)}
    calls: list[ToolUse] = []
    latest, is_answered = 0, False
    for entry in entries:
        if isinstance(entry, Called | Message) and is_answered:
            latest, is_answered = 0, False
        if isinstance(entry, Called) and (answer := answers.get(entry.id)) and not answer.cancelled:
            facts = (answer.result, answer.failed, answer.exit_status, entry.id)
            calls.append(ToolUse(entry.tool, entry.input, *facts, in_background=answer.in_background))
            latest += 1
        is_answered |= isinstance(entry, Answer)
    return calls, latest


def _agent(headers: Mapping[str, str], fallback: str) -> Agent:
    session = next(filter(None, map(headers.get, _SESSION_HEADERS)), "")
    thread = headers.get(_CODEX_THREAD, "") if session else ""
    subagent = headers.get(_CLAUDE_AGENT) or ("" if thread == session else thread)
    task = headers.get(TASK_HEADER) or session or fallback
    return Agent(PROXY, string(task[:_LONGEST_NAME]), string(subagent[:_LONGEST_NAME]))


def _name_for(first_prompt: Sequence[str]) -> str:
    return f"{PROXY}-{hashlib.sha256(''.join(first_prompt).encode()).hexdigest()[:8]}"


def _is_aside(body: Record, headers: Mapping[str, str]) -> bool:
    """An agent that names its sessions offers tools whenever it is at work."""
    if record(parsed(headers.get(_CODEX_TURN))).get("request_kind", "turn") != "turn":
        return True
    users = (it for it in reversed(records(body.get("messages"))) if it.get("role") == "user")
    if _SESSION_HEADERS[0] in headers and any(_ASKS_FOR_SUMMARY in it for it in _own_texts(next(users, {}))):
        return True
    has_tools = body.get("tools") or any("tools" in it for it in records(body.get("input")))
    return not has_tools and any(it in headers for it in _SESSION_HEADERS)

"""Parses Gemini CLI's chats: JSON lines that repeat a message as it grows or, in earlier versions, one document."""

import os
import re
from collections.abc import Iterable, Iterator

from driftctl.model.calls import Message, Usage
from driftctl.text.json_fields import Record, count, record, records, result_text, string, text_of, texts
from driftctl.transcripts.entries import (
    Details,
    Entry,
    Position,
    Prompt,
    Speaker,
    Stop,
    ToolCall,
    ToolResult,
    as_messages,
)
from driftctl.transcripts.prompts import extract_prompt

CLIENT = "gemini"

_MAX_SEEN_MESSAGES = 16
_REFUSED = ("Tool execution blocked", "Tool execution denied", "Tool execution for", "[Operation Cancelled]")
_SHELL_TRAILER = r"\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*"


def recognizes(line: Record) -> bool:
    if "sessionId" in line and "type" not in line:
        return "projectHash" in line or "messages" in line
    return line.get("type") == "gemini"


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    """Parse the last version of each message. Keep those that were rewound or compressed away: they still happened."""
    latest: dict[object, Record] = {}
    for line in lines:
        _read_header(line, state)
        for message in records(record(line.get("$set", line)).get("messages")) or [line]:
            latest[string(message.get("id")) or len(latest)] = message
    yield Speaker(state.get("agent", ""))
    for message in latest.values():
        yield Position(string(message.get("timestamp")), session=state.get("session", ""))
        for call in records(message.get("toolCalls")):
            yield Details(string(call.get("id")), record(call.get("resultDisplay")))
        ended = {string(it.get("id")): string(it.get("timestamp")) for it in records(message.get("toolCalls"))}
        for entry in _message_entries(message):
            yield from (Position(ended.get(entry.id, "")), entry) if isinstance(entry, ToolResult) else (entry,)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    _read_header(line, state)
    yield Speaker(state.get("agent", ""))
    seen = state.setdefault("heard", [])
    new_keys = set()
    for entry in _message_entries(line):
        if isinstance(entry, Message):
            key = f"{string(line.get('id'))}:{entry.is_reasoning:d}"
            if key in seen:
                continue
            new_keys.add(key)
        yield entry
    state["heard"] = [*seen, *sorted(new_keys)][-_MAX_SEEN_MESSAGES:]


def subagent_files(path: str, state: Record) -> list[str]:
    if not string(state.get("session")).replace("-", "").isalnum():
        return []
    root = os.path.join(os.path.dirname(path), state["session"])
    files = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
    return sorted(file for file in files if file.endswith((".jsonl", ".json")))


def _read_header(line: Record, state: Record) -> None:
    if session := string(line.get("sessionId")):
        state["session"] = session
        if line.get("kind") == "subagent":
            state["agent"] = session


def _message_entries(message: Record) -> Iterator[Entry]:
    message_id, content = string(message.get("id")), message.get("content")
    if message.get("type") == "user":
        is_result = any("functionResponse" in part for part in records(content))
        if not is_result and (request := extract_prompt(texts(content))) and not re.fullmatch(r"/[a-z]+", request):
            yield Prompt(request, message_id)
    elif message.get("type") == "error" or (message.get("type") == "info" and "cancelled" in text_of(content)):
        yield Stop(by_itself=False)
    elif message.get("type") == "gemini":
        if message_id:
            yield _usage(message_id, message)
        for thought in records(message.get("thoughts")):
            yield from as_messages(text_of([thought.get("subject"), thought.get("description")]), is_reasoning=True)
        yield from as_messages(text_of([part for part in records(content) if not part.get("thought")] or content))
        for call in records(message.get("toolCalls")):
            yield from _call_entries(call)


def _usage(message_id: str, message: Record) -> Usage:
    tokens = record(message.get("tokens"))
    cached = count(tokens.get("cached"))
    return Usage(
        message_id,
        string(message.get("model")) or None,
        input=max(count(tokens.get("input")) - cached, 0) + count(tokens.get("tool")),
        output=count(tokens.get("output")) + count(tokens.get("thoughts")),
        cache_read=cached,
    )


def _call_entries(call: Record) -> Iterator[Entry]:
    call_id, tool, status = string(call.get("id")), string(call.get("name")), call.get("status")
    if not tool:
        return
    yield ToolCall(call_id, tool, call.get("args"))
    if status not in ("success", "error", "cancelled") and not call.get("result"):
        return
    responses = [record(record(part.get("functionResponse")).get("response")) for part in records(call.get("result"))]
    text = "\n".join(result_text(it.get("error") or it.get("output")) for it in responses if it)
    failed = status == "error" or any(it.get("error") for it in responses)
    if status == "cancelled" or (failed and text.startswith(_REFUSED)):
        yield ToolResult(call_id, text, cancelled=True)
    elif tool == "run_shell_command" and not failed:
        yield _shell_result(call_id, text, record(call.get("args")).get("is_background") is True)
    else:
        yield ToolResult(call_id, text, failed)
    if tool == "complete_task" and not failed:
        yield Stop(by_itself=True)


def _shell_result(call_id: str, text: str, in_background: bool) -> ToolResult:
    """Parse a shell result. Its trailer has a process id, and an exit status only if that is not 0."""
    text = text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    trailer: dict[str, str] = {}
    while (end := text.rfind("\n")) >= 0 and re.fullmatch(_SHELL_TRAILER, text[end:]):
        key, _, value = text[end + 1 :].partition(": ")
        if key in trailer:
            break
        trailer[key], text = value, text[:end]
    if text.startswith("Command: ") and trailer:  # Earlier versions also repeat the command.
        text = text.partition("\nOutput: ")[2].removesuffix("\nError: (none)")
    if in_background or text.startswith(("Command moved to background", "Command is running in background")):
        return ToolResult(call_id, text, failed=False, in_background=True)
    if text.startswith("Command was cancelled by user"):
        return ToolResult(call_id, text, cancelled=True)
    if text.startswith("Command was automatically cancelled") or trailer.get("Signal", "0") not in ("0", "(none)"):
        return ToolResult(call_id, text, failed=True)
    code = trailer.get("Exit Code", "0" if trailer or text.startswith("Output: ") else "")
    status = int(code) if re.fullmatch(r"-?\d{1,10}", code) else None
    return ToolResult(call_id, text.removeprefix("Output: "), None if status is None else status != 0, status)

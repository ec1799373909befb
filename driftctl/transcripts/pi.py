"""Parses Pi's sessions, whose lines form a tree and are stored in the order in which they were created."""

import re
from collections.abc import Iterable, Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, dollars, record, records, result_text, string, text_of
from driftctl.transcripts.entries import (
    Branch,
    Details,
    Entry,
    Position,
    Prompt,
    Stop,
    ToolCall,
    ToolResult,
    as_messages,
)

CLIENT = "pi"

_REFUSED = ("Tool execution was blocked", "Operation aborted", "Skipped due to queued user message")
_INVALID_CALL = r"Validation failed for tool|Tool \S+ not found"


def recognizes(line: Record) -> bool:
    if line.get("type") == "session":
        return "id" in line and "cwd" in line
    return line.get("type") == "message" and "role" in record(line.get("message"))


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    """Keep each abandoned branch as a separate conversation, since it still ran and was paid for."""
    request_by_id: dict[str, str | None] = {}
    leaf = ""
    for line in lines:
        header = line if line.get("type") == "session" else {}
        yield Position(string(line.get("timestamp")), string(header.get("cwd")), string(header.get("id")))
        if result := record(line.get("message")):
            yield Details(string(result.get("toolCallId")), record(result.get("details")))
        request = None
        if "parentId" in line:
            parent = string(line["parentId"])
            if parent and parent not in request_by_id:  # The parent's line was damaged.
                parent = leaf
            request = request_by_id.get(parent)
            if parent != leaf:
                yield Branch(request)
            leaf = string(line.get("id"))
        for entry in entries(line, state):
            if isinstance(entry, Prompt):
                request = entry.text
            yield entry
        request_by_id.setdefault(leaf, request)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    # Pi's ids are short and unique only within a file, so add the timestamp.
    unique_id = f"{string(line.get('id'))}@{string(line.get('timestamp'))}"
    message = record(line.get("message")) if line.get("type") == "message" else {}
    if model := string(message.get("model") or line.get("modelId")):
        state["model"] = model
    match message.get("role"):
        case "user":
            yield Prompt(text_of(message.get("content")) or None, unique_id if unique_id != "@" else "")
        case "assistant":
            state["times_calls"] = "durationMs" in message
            yield from _reply_entries(message)
        case "toolResult":
            yield _tool_result(message, has_run="durationMs" in message or not state.get("times_calls"))
    # Compactions and branch summaries carry their usage themselves.
    if usage := record((message or line).get("usage")):
        reply_id = string(message.get("responseId")) or unique_id
        yield _usage(reply_id, string(line.get("model")) or state.get("model"), usage)


def subagent_files(path: str, state: Record) -> list[str]:
    return []


def _reply_entries(message: Record) -> Iterator[Entry]:
    for block in records(message.get("content")):
        if block.get("type") == "toolCall" and (tool := string(block.get("name"))):
            yield ToolCall(string(block.get("id")), tool, block.get("arguments"))
        yield from as_messages(string(block.get("thinking")), is_reasoning=True)
        yield from as_messages(string(block.get("text")))
    if message.get("stopReason") in ("aborted", "error", "length"):
        yield Stop(by_itself=False)


def _tool_result(message: Record, *, has_run: bool) -> ToolResult:
    """An extension can refuse a call with any text, so a valid call that did not run counts as refused."""
    call_id, text = string(message.get("toolCallId")), result_text(message.get("content"))
    if message.get("isError") is not True:
        return ToolResult(call_id, text, failed=False, exit_status=0 if message.get("toolName") == "bash" else None)
    if text.startswith(_REFUSED) or text.endswith("Command aborted") or not (has_run or re.match(_INVALID_CALL, text)):
        return ToolResult(call_id, text, cancelled=True)
    output, _, last_line = text.rpartition("\n")
    if status := re.fullmatch(r"Command exited with code (-?\d{1,10})", last_line):
        return ToolResult(call_id, output.rstrip("\n"), failed=True, exit_status=int(status[1]))
    return ToolResult(call_id, text, failed=True)


def _usage(reply_id: str, model: str | None, usage: Record) -> Usage:
    written_1h = count(usage.get("cacheWrite1h"))
    return Usage(
        reply_id,
        model,
        input=count(usage.get("input")),
        output=count(usage.get("output")),
        cache_read=count(usage.get("cacheRead")),
        cache_write=max(count(usage.get("cacheWrite")) - written_1h, 0),
        cache_write_1h=written_1h,
        usd=dollars(record(usage.get("cost")).get("total")),
    )

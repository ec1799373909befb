"""Parses the messages of Anthropic's Messages API. Claude Code's transcripts wrap the same messages."""

import re
from collections.abc import Iterator

from driftctl.text.json_fields import Record, records, result_text, string, texts
from driftctl.transcripts.entries import Entry, Prompt, Stop, ToolCall, ToolResult, as_messages
from driftctl.transcripts.prompts import extract_prompt, is_interruption

CLIENT = "anthropic-messages"

_REFUSED = (
    r"(?:<tool_use_error>)?(?:Error: )?(?:The user doesn't want to|\[Request interrupted by user|Interrupted by user"
    r"|Sibling tool call errored|Cancelled: |User rejected|\[Tool call (?:interrupted|did not complete)"
    r"|Permission (?:to use|for this) .{0,2000}denied|Claude requested permissions? to|This command requires approval"
    r"|PreToolUse:\S+ hook|Hook PreToolUse:|Tool permission request failed)"
)
_IN_BACKGROUND = (
    "Command running in background with ID",
    "Command was manually backgrounded",
    "Command did not complete within",
    "Async agent launched",
)


def entries(message: Record, prompt_id: str = "") -> Iterator[Entry]:
    content = message.get("content")
    blocks = records(content)
    if message.get("role") == "assistant":
        yield from as_messages(string(content))
        for block in blocks:
            yield from _block_entries(block)
    elif message.get("role") == "user":
        results = [block for block in blocks if block.get("type") == "tool_result"]
        yield from map(_tool_result, results)
        parts = texts(content)
        if is_interruption(parts):
            yield Stop(by_itself=False)
        if (not results or is_interruption(parts)) and ((request := extract_prompt(parts)) or (blocks and not parts)):
            yield Prompt(request, prompt_id)


def _block_entries(block: Record) -> Iterator[Entry]:
    kind = string(block.get("type"))
    if kind == "text":
        yield from as_messages(string(block.get("text")))
    elif kind == "thinking":
        yield from as_messages(string(block.get("thinking")), is_reasoning=True)
    elif kind.endswith("tool_use") and (tool := string(block.get("name"))):
        yield ToolCall(string(block.get("id")), tool, block.get("input"))
    elif kind.endswith("tool_result"):
        yield _tool_result(block)


def _tool_result(block: Record) -> ToolResult:
    call_id, text = string(block.get("tool_use_id")), result_text(block.get("content"))
    if block.get("is_error") is not True:
        return ToolResult(call_id, text, failed=False, in_background=text.startswith(_IN_BACKGROUND))
    if re.match(_REFUSED, text, re.DOTALL) or "\n[Request interrupted by user" in text[:80]:
        return ToolResult(call_id, text, cancelled=True)
    if status := re.match(r"Exit code (-?\d{1,10})(?:\n|$)", text):
        return ToolResult(call_id, text[status.end() :], failed=True, exit_status=int(status[1]))
    return ToolResult(call_id, text, failed=True)

"""Anthropic Messages: a history, and the usage of a reply. Claude Code's transcripts wrap the same messages."""

import re
from collections.abc import Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, record, records, result_text, string, texts
from driftctl.transcripts.entries import Answer, Called, Ended, Entry, Prompt, said
from driftctl.transcripts.prompts import is_interruption, request_in

CLIENT = "anthropic-messages"

_REFUSED = (
    r"(?:<tool_use_error>)?(?:Error: )?(?:The user doesn't want to|\[Request interrupted by user|Interrupted by user"
    r"|Sibling tool call errored|Cancelled: |User rejected|\[Tool call (?:interrupted|did not complete)"
    r"|Permission (?:to use|for this) .{0,2000}denied|Claude requested permissions? to|This command requires approval"
    r"|PreToolUse:\S+ hook|Hook PreToolUse:|Tool permission request failed)"
)
_ONLY_STARTED = (
    "Command running in background with ID",
    "Command was manually backgrounded",
    "Command did not complete within",
    "Async agent launched",
)


def entries(message: Record, prompt_id: str = "") -> Iterator[Entry]:
    content = message.get("content")
    blocks = records(content)
    if message.get("role") == "assistant":
        yield from said(string(content))
        for block in blocks:
            yield from _reply_block(block)
    elif message.get("role") == "user":
        results = [block for block in blocks if block.get("type") == "tool_result"]
        yield from map(_answer, results)
        parts = texts(content)
        if is_interruption(parts):
            yield Ended(by_itself=False)
        if (not results or is_interruption(parts)) and ((request := request_in(parts)) or (blocks and not parts)):
            yield Prompt(request, prompt_id)


def _reply_block(block: Record) -> Iterator[Entry]:
    kind = string(block.get("type"))
    if kind == "text":
        yield from said(string(block.get("text")))
    elif kind == "thinking":
        yield from said(string(block.get("thinking")), is_reasoning=True)
    elif kind.endswith("tool_use") and (tool := string(block.get("name"))):
        yield Called(string(block.get("id")), tool, block.get("input"))
    elif kind.endswith("tool_result"):
        yield _answer(block)


def _answer(block: Record) -> Answer:
    call, text = string(block.get("tool_use_id")), result_text(block.get("content"))
    if block.get("is_error") is not True:
        return Answer(call, text, failed=False, in_background=text.startswith(_ONLY_STARTED))
    if re.match(_REFUSED, text, re.DOTALL) or "\n[Request interrupted by user" in text[:80]:
        return Answer(call, text, cancelled=True)
    if status := re.match(r"Exit code (-?\d{1,10})(?:\n|$)", text):
        return Answer(call, text[status.end() :], failed=True, exit_status=int(status[1]))
    return Answer(call, text, failed=True)


def usage_of(reply: Record, fallback_id: str = "") -> Usage:
    usage = record(reply.get("usage"))
    tiers = record(usage.get("cache_creation"))
    for_an_hour = count(tiers.get("ephemeral_1h_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    return Usage(
        string(reply.get("id")) or fallback_id,
        string(reply.get("model")) or None,
        input=count(usage.get("input_tokens")),
        output=count(usage.get("output_tokens")),
        cache_read=count(usage.get("cache_read_input_tokens")),
        cache_write=max(written - for_an_hour, count(tiers.get("ephemeral_5m_input_tokens"))),
        cache_write_1h=for_an_hour,
    )

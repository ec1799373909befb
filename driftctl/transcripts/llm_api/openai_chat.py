"""OpenAI Chat Completions: a history, and the usage of a reply."""

import re
from collections.abc import Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import (
    Record,
    count,
    dollars,
    integer,
    parsed,
    record,
    records,
    result_text,
    string,
    text_of,
    texts,
)
from driftctl.transcripts.entries import Answer, Called, Entry, Prompt, said
from driftctl.transcripts.prompts import request_in

CLIENT = "openai-chat"
_STATUS_NAME = r"(?i:exit[ _]?(?:code|status)|return[ _]?code|(?:exited|finished) with (?:exit )?code)"
_STATUS_LINE = rf"\W?(?:Command |Process )?{_STATUS_NAME}[:=> ]{{1,2}}(-?\d{{1,10}})(?:</\w+)?\W{{0,2}}"


def recognises(message: Record) -> bool:
    marks = ("tool_calls", "function_call", "reasoning_content", "reasoning")
    return message.get("role") in ("tool", "function") or any(message.get(mark) for mark in marks)


def entries(message: Record) -> Iterator[Entry]:
    content = message.get("content")
    match message.get("role"):
        case "user" if request := request_in(texts(content)):
            yield Prompt(request)
        case "assistant":
            yield from said(string(message.get("reasoning_content") or message.get("reasoning")), is_reasoning=True)
            yield from said(text_of(content) or string(message.get("refusal")))
            for call in records(message.get("tool_calls")) or [{"function": message.get("function_call")}]:
                function = record(call.get("function") or call.get("custom"))
                if tool := string(function.get("name")):
                    given = parsed(function["arguments"]) if "arguments" in function else function.get("input")
                    yield Called(string(call.get("id")), tool, given)
        case "tool" | "function":
            text = result_text(content)
            status = _stated_status(text)
            yield Answer(string(message.get("tool_call_id")), text, None if status is None else status != 0, status)


def _stated_status(text: str) -> int | None:
    """The protocol has no field for it, so agents put it first or last in the result, or in an object of their own."""
    if text.startswith("{") and (fields := record(parsed(text))):
        return next((integer(value) for name, value in fields.items() if re.fullmatch(_STATUS_NAME, name)), None)
    head, _, rest = text.strip().partition("\n")
    for line in (head, rest.rpartition("\n")[2]):
        if found := re.fullmatch(_STATUS_LINE, line):
            return int(found[1])
    return None


def usage_of(reply: Record) -> Usage:
    usage = record(reply.get("usage"))
    details = record(usage.get("prompt_tokens_details"))
    read = count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"))
    written = count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))
    return Usage(
        string(reply.get("id")),
        string(reply.get("model")) or None,
        input=max(count(usage.get("prompt_tokens")) - read - written, 0),
        output=count(usage.get("completion_tokens")),
        cache_read=read,
        cache_write=written,
        usd=dollars(usage.get("cost")),
    )

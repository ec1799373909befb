"""Parses the messages of OpenAI's Chat Completions API."""

import re
from collections.abc import Iterator

from driftctl.text.json_fields import Record, integer, parse_json, record, records, result_text, string, text_of, texts
from driftctl.transcripts.entries import Entry, Prompt, ToolCall, ToolResult, as_messages
from driftctl.transcripts.prompts import extract_prompt

CLIENT = "openai-chat"
_STATUS_NAME = r"(?i:exit[ _]?(?:code|status)|return[ _]?code|(?:exited|finished) with (?:exit )?code)"
_STATUS_LINE = rf"\W?(?:Command |Process )?{_STATUS_NAME}[:=> ]{{1,2}}(-?\d{{1,10}})(?:</\w+)?\W{{0,2}}"


def recognizes(message: Record) -> bool:
    keys = ("tool_calls", "function_call", "reasoning_content", "reasoning")
    return message.get("role") in ("tool", "function") or any(message.get(key) for key in keys)


def entries(message: Record) -> Iterator[Entry]:
    content = message.get("content")
    match message.get("role"):
        case "user" if request := extract_prompt(texts(content)):
            yield Prompt(request)
        case "assistant":
            yield from as_messages(
                string(message.get("reasoning_content") or message.get("reasoning")), is_reasoning=True
            )
            yield from as_messages(text_of(content) or string(message.get("refusal")))
            for call in records(message.get("tool_calls")) or [{"function": message.get("function_call")}]:
                function = record(call.get("function") or call.get("custom"))
                if tool := string(function.get("name")):
                    args = parse_json(function["arguments"]) if "arguments" in function else function.get("input")
                    yield ToolCall(string(call.get("id")), tool, args)
        case "tool" | "function":
            text = result_text(content)
            status = _find_exit_status(text)
            yield ToolResult(string(message.get("tool_call_id")), text, None if status is None else status != 0, status)


def _find_exit_status(text: str) -> int | None:
    """The API has no field for an exit status, so agents put it on a result's first or last line, or in JSON."""
    if text.startswith("{") and (fields := record(parse_json(text))):
        return next((integer(value) for name, value in fields.items() if re.fullmatch(_STATUS_NAME, name)), None)
    head, _, rest = text.strip().partition("\n")
    for line in (head, rest.rpartition("\n")[2]):
        if match := re.fullmatch(_STATUS_LINE, line):
            return int(match[1])
    return None

"""Parses the items of OpenAI's Responses API. Codex's transcripts wrap the same items."""

import re
from collections.abc import Iterator

from driftctl.text.json_fields import Record, integer, parse_json, record, result_text, string, text_of, texts
from driftctl.transcripts.entries import Entry, Prompt, Stop, ToolCall, ToolResult, as_messages
from driftctl.transcripts.prompts import extract_prompt, is_interruption

CLIENT = "openai-responses"

# Codex starts each output with header lines that differ on every call.
_HEADER = (
    r"(?:(?:Chunk ID:|Wall time|Exit code:|Process (?:exited|running)|Original token count:|Total output lines:"
    r"|Script (?:completed|failed|running|terminated)).*\n){1,8}Output:\n?"
)
_REFUSED = (
    r"(?:Script error:\s+)?(?:[\w ]{0,30}(?:blocked by PreToolUse hook|rejected by user)|aborted(?: by user|$)"
    r"|Wall time.*\naborted by user)"
)
_FAILED = (
    "apply_patch verification failed",
    "failed to parse function arguments",
    "unsupported call",
    "exec_command failed",
)


def recognizes(item: Record) -> bool:
    kind = string(item.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def entries(item: Record) -> Iterator[Entry]:
    kind, call_id = string(item.get("type")), string(item.get("call_id") or item.get("id"))
    if kind == "reasoning":
        yield from as_messages(text_of(item.get("content")) or text_of(item.get("summary")), is_reasoning=True)
    elif kind.endswith("_call"):
        inputs = [item[key] for key in ("input", "action", "operation", "queries", "code") if key in item]
        args = parse_json(item["arguments"]) if "arguments" in item else next(iter(inputs), None)
        yield ToolCall(call_id, string(item.get("name")) or kind.removesuffix("_call"), args)
        if "call_id" not in item:  # The server ran this tool itself.
            failed = item.get("status") == "failed" or bool(item.get("error"))
            yield ToolResult(call_id, result_text(item.get("output") or item.get("error")), failed)
    elif kind.endswith("_call_output"):
        yield _tool_result(call_id, item.get("output"))
    elif item.get("role") == "assistant":
        yield from as_messages(text_of(item.get("content")))
    elif item.get("role") == "user":
        parts = texts(item.get("content"))
        if is_interruption(parts):
            yield Stop(by_itself=False)
        if request := extract_prompt(parts):
            yield Prompt(request)


def _tool_result(call_id: str, output: object) -> ToolResult:
    text, header = result_text(output), ""
    if match := re.match(_HEADER, text):
        header, text = match[0], text[match.end() :].lstrip("\n")
    status_match = re.search(r"(?:Exit code:|exited with code) (-?\d{1,10})", header)
    status = int(status_match[1]) if status_match else None
    is_running = " running" in header
    if header.startswith("Script") or text.startswith('{"output"'):
        text, statuses = _unwrap_outputs(text)
        status, is_running = statuses[0] if len(statuses) == 1 else None, is_running or None in statuses
    if status is None and re.match(_REFUSED, text):
        return ToolResult(call_id, text, cancelled=True)
    failed = None if status is None else status != 0
    if header.startswith("Script failed") or (status is None and text.startswith(_FAILED)):
        failed = True
    return ToolResult(call_id, text, failed, status, in_background=is_running)


def _unwrap_outputs(text: str) -> tuple[str, list[int | None]]:
    """Unwrap the JSON lines in which Codex puts a command's output, and return each status (None if still running)."""
    lines, statuses = [], []
    for line in text.split("\n"):
        envelope = record(parse_json(line)) if line.startswith('{"') else {}
        if "output" in envelope and ("chunk_id" in envelope or "metadata" in envelope):
            statuses.append(integer(record(envelope.get("metadata", envelope)).get("exit_code")))
            line = string(envelope["output"])
        lines.append(line)
    return "\n".join(lines), statuses

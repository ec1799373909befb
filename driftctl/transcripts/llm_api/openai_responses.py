"""OpenAI Responses: a history, and the usage of a reply. Codex's transcripts wrap the same items."""

import re
from collections.abc import Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, integer, parsed, record, result_text, string, text_of, texts
from driftctl.transcripts.entries import Answer, Called, Ended, Entry, Prompt, said
from driftctl.transcripts.prompts import is_interruption, request_in

CLIENT = "openai-responses"

# Codex heads each output with lines that differ every time.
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


def recognises(item: Record) -> bool:
    kind = string(item.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def entries(item: Record) -> Iterator[Entry]:
    kind, call = string(item.get("type")), string(item.get("call_id") or item.get("id"))
    if kind == "reasoning":
        yield from said(text_of(item.get("content")) or text_of(item.get("summary")), is_reasoning=True)
    elif kind.endswith("_call"):
        stated = [item[key] for key in ("input", "action", "operation", "queries", "code") if key in item]
        given = parsed(item["arguments"]) if "arguments" in item else next(iter(stated), None)
        yield Called(call, string(item.get("name")) or kind.removesuffix("_call"), given)
        if "call_id" not in item:  # The service ran it.
            failed = item.get("status") == "failed" or bool(item.get("error"))
            yield Answer(call, result_text(item.get("output") or item.get("error")), failed)
    elif kind.endswith("_call_output"):
        yield _answer(call, item.get("output"))
    elif item.get("role") == "assistant":
        yield from said(text_of(item.get("content")))
    elif item.get("role") == "user":
        parts = texts(item.get("content"))
        if is_interruption(parts):
            yield Ended(by_itself=False)
        if request := request_in(parts):
            yield Prompt(request)


def _answer(call: str, output: object) -> Answer:
    text, header = result_text(output), ""
    if found := re.match(_HEADER, text):
        header, text = found[0], text[found.end() :].lstrip("\n")
    stated = re.search(r"(?:Exit code:|exited with code) (-?\d{1,10})", header)
    status = int(stated[1]) if stated else None
    is_running = " running" in header
    if header.startswith("Script") or text.startswith('{"output"'):
        text, statuses = _without_envelopes(text)
        status, is_running = statuses[0] if len(statuses) == 1 else None, is_running or None in statuses
    if status is None and re.match(_REFUSED, text):
        return Answer(call, text, cancelled=True)
    failed = None if status is None else status != 0
    if header.startswith("Script failed") or (status is None and text.startswith(_FAILED)):
        failed = True
    return Answer(call, text, failed, status, in_background=is_running)


def _without_envelopes(text: str) -> tuple[str, list[int | None]]:
    """Codex also wraps a command's output in a line of JSON, with its timing and, once it has ended, its status."""
    lines, statuses = [], []
    for line in text.split("\n"):
        envelope = record(parsed(line)) if line.startswith('{"') else {}
        if "output" in envelope and ("chunk_id" in envelope or "metadata" in envelope):
            statuses.append(integer(record(envelope.get("metadata", envelope)).get("exit_code")))
            line = string(envelope["output"])
        lines.append(line)
    return "\n".join(lines), statuses


def usage_of(reply: Record) -> Usage:
    """Also of Codex's records, which keep the cache counts at the top."""
    usage = record(reply.get("usage"))
    details = record(usage.get("input_tokens_details"))
    read = count(details.get("cached_tokens") or usage.get("cached_input_tokens"))
    written = count(details.get("cache_write_tokens") or usage.get("cache_write_input_tokens"))
    return Usage(
        string(reply.get("response_id") or reply.get("id")),
        string(reply.get("model")) or None,
        input=max(count(usage.get("input_tokens")) - read - written, 0),
        output=count(usage.get("output_tokens")),
        cache_read=read,
        cache_write=written,
    )

"""Pi's sessions: a tree of entries, in the order in which they were made."""

import re
from collections.abc import Iterable, Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, dollars, record, records, result_text, string, text_of
from driftctl.transcripts.entries import Answer, Branched, Called, Ended, Entry, Prompt, said

CLIENT = "pi"

_REFUSED = ("Tool execution was blocked", "Operation aborted", "Skipped due to queued user message")
_UNSOUND = r"Validation failed for tool|Tool \S+ not found"


def recognises(line: Record) -> bool:
    if line.get("type") == "session":
        return "id" in line and "cwd" in line
    return line.get("type") == "message" and "role" in record(line.get("message"))


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    """A branch that was left still ran and was paid for. It stays, as a conversation apart from the next."""
    request_at: dict[str, str | None] = {}
    leaf = ""
    for line in lines:
        request = None
        if "parentId" in line:
            parent = string(line["parentId"])
            if parent and parent not in request_at:  # Its line was damaged.
                parent = leaf
            request = request_at.get(parent)
            if parent != leaf:
                yield Branched(request)
            leaf = string(line.get("id"))
        for entry in entries(line, state):
            if isinstance(entry, Prompt):
                request = entry.text
            yield entry
        request_at.setdefault(leaf, request)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    # Ids are short, and unique only within a file.
    name = f"{string(line.get('id'))}@{string(line.get('timestamp'))}"
    message = record(line.get("message")) if line.get("type") == "message" else {}
    if model := string(message.get("model") or line.get("modelId")):
        state["model"] = model
    match message.get("role"):
        case "user":
            yield Prompt(text_of(message.get("content")) or None, name if name != "@" else "")
        case "assistant":
            state["times_calls"] = "durationMs" in message
            yield from _reply(message)
        case "toolResult":
            yield _answer(message, has_run="durationMs" in message or not state.get("times_calls"))
    # Compactions and branch summaries carry their usage themselves.
    if usage := record((message or line).get("usage")):
        yield _usage(string(message.get("responseId")) or name, string(line.get("model")) or state.get("model"), usage)


def subagent_files(path: str, state: Record) -> list[str]:
    return []


def _reply(message: Record) -> Iterator[Entry]:
    for block in records(message.get("content")):
        if block.get("type") == "toolCall" and (tool := string(block.get("name"))):
            yield Called(string(block.get("id")), tool, block.get("arguments"))
        yield from said(string(block.get("thinking")), is_reasoning=True)
        yield from said(string(block.get("text")))
    if message.get("stopReason") in ("aborted", "error", "length"):
        yield Ended(by_itself=False)


def _answer(message: Record, *, has_run: bool) -> Answer:
    """An extension refuses a call in words of its own. All that tells is that the call was sound, yet did not run."""
    call, text = string(message.get("toolCallId")), result_text(message.get("content"))
    if message.get("isError") is not True:
        return Answer(call, text, failed=False, exit_status=0 if message.get("toolName") == "bash" else None)
    if text.startswith(_REFUSED) or text.endswith("Command aborted") or not (has_run or re.match(_UNSOUND, text)):
        return Answer(call, text, cancelled=True)
    output, _, last = text.rpartition("\n")
    if status := re.fullmatch(r"Command exited with code (-?\d{1,10})", last):
        return Answer(call, output.rstrip("\n"), failed=True, exit_status=int(status[1]))
    return Answer(call, text, failed=True)


def _usage(name: str, model: str | None, usage: Record) -> Usage:
    for_an_hour = count(usage.get("cacheWrite1h"))
    return Usage(
        name,
        model,
        input=count(usage.get("input")),
        output=count(usage.get("output")),
        cache_read=count(usage.get("cacheRead")),
        cache_write=max(count(usage.get("cacheWrite")) - for_an_hour, 0),
        cache_write_1h=for_an_hour,
        usd=dollars(record(usage.get("cost")).get("total")),
    )

"""Parses the message history that a client sends to a model, in any of the three APIs."""

from collections.abc import Iterable, Iterator

from driftctl.model.calls import Run
from driftctl.text.json_fields import Record, record, records, string
from driftctl.transcripts.entries import Entry, ToolCall, ToolResult
from driftctl.transcripts.llm_api import anthropic_messages, openai_chat, openai_responses
from driftctl.transcripts.run_builder import build_runs


def is_message(item: Record) -> bool:
    has_content = "content" in item or openai_chat.recognizes(item)
    return (isinstance(item.get("role"), str) and has_content) or openai_responses.recognizes(item)


def is_body(body: Record) -> bool:
    return any(map(is_message, history_messages(body)))


def parse_history(body: object, name: str = "history", conversation: str | None = None) -> list[Run]:
    """Return the runs in a request body or a bare list of messages. The last is the current run."""
    messages = history_messages(body)
    api = next((it for it in (openai_responses, openai_chat) if any(map(it.recognizes, messages))), anthropic_messages)
    entries = pair_results(entry for message in messages for entry in api.entries(message))
    return build_runs(entries, name, conversation or name, api.CLIENT)


def history_messages(body: object) -> list[Record]:
    if isinstance(body, list):
        return records(body)
    data = record(body)
    if "model" in data and string(data.get("input")):
        return [{"role": "user", "content": data["input"]}]
    return records(data.get("messages") or data.get("input") or data.get("history") or data.get("traj"))


def pair_results(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Give each call and its result a unique id. Some servers omit or reuse ids, and results then go by call order."""
    pending: dict[str, list[str]] = {}
    seen: set[str] = set()
    follows_result = False
    for number, entry in enumerate(entries):
        if isinstance(entry, ToolCall):
            if follows_result and entry.id in pending:
                del pending[entry.id]
            unique_id = entry.id if entry.id and entry.id not in seen else f"{entry.id}#{number}"
            seen.add(entry.id)
            pending.setdefault(entry.id, []).append(unique_id)
            entry, follows_result = entry._replace(id=unique_id), False
        elif isinstance(entry, ToolResult):
            queue = pending.get(entry.id) or (None if entry.id else next(filter(None, pending.values()), None))
            entry, follows_result = entry._replace(id=queue.pop(0)) if queue else entry, True
        yield entry

"""A history as it is sent to a model, in any of three APIs, and the usage in the model's reply."""

from collections.abc import Iterable, Iterator

from driftctl.model.calls import Run, Usage
from driftctl.text.json_fields import Record, record, records, string
from driftctl.transcripts.entries import Answer, Called, Entry, largest
from driftctl.transcripts.llm_api import anthropic_messages, openai_chat, openai_responses
from driftctl.transcripts.run_builder import assemble


def is_message(item: Record) -> bool:
    has_content = "content" in item or openai_chat.recognises(item)
    return (isinstance(item.get("role"), str) and has_content) or openai_responses.recognises(item)


def is_body(body: Record) -> bool:
    return any(map(is_message, messages_in(body)))


def runs_in(body: object, name: str = "history", conversation: str | None = None) -> list[Run]:
    """Of a request body or a bare list of messages. The last is the one under way."""
    messages = messages_in(body)
    if any(map(openai_responses.recognises, messages)):
        client, parts = openai_responses.CLIENT, map(openai_responses.entries, messages)
    elif any(map(openai_chat.recognises, messages)):
        client, parts = openai_chat.CLIENT, map(openai_chat.entries, messages)
    else:
        client, parts = anthropic_messages.CLIENT, map(anthropic_messages.entries, messages)
    return assemble(paired(entry for part in parts for entry in part), name, conversation or name, client)


def usage_in(documents: Iterable[object]) -> Usage | None:
    """Of one reply: its body, or the data of each of its streamed events. The id is empty if it has none."""
    total = Usage("")
    for document in map(record, documents):
        reply = record(document.get("response") or document.get("message")) or document
        counts = record(reply.get("usage"))
        if "prompt_tokens" in counts:
            usage = openai_chat.usage_of(reply)
        elif "input_tokens_details" in counts:
            usage = openai_responses.usage_of(reply)
        else:
            usage = anthropic_messages.usage_of(reply)
        if usage.cache_write_1h or total.cache_write_1h:
            usage = _in_known_tiers(usage, total)
        total = largest(total, usage)._replace(id=total.id or usage.id)
    return total if total.tokens else None


def _in_known_tiers(usage: Usage, earlier: Usage) -> Usage:
    """Anthropic's last event repeats the sum of the cache writes without saying how long they last."""
    if usage.cache_write_1h:
        return usage
    return usage._replace(cache_write=max(usage.cache_write - earlier.cache_write_1h, 0))


def messages_in(body: object) -> list[Record]:
    if isinstance(body, list):
        return records(body)
    given = record(body)
    if "model" in given and string(given.get("input")):
        return [{"role": "user", "content": given["input"]}]
    return records(given.get("messages") or given.get("input") or given.get("history") or given.get("traj"))


def paired(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Some servers give calls no ids, or all the same one. Results then come in the order of the calls."""
    waiting: dict[str, list[str]] = {}
    seen: set[str] = set()
    answering = False
    for number, entry in enumerate(entries):
        if isinstance(entry, Called):
            if answering and entry.id in waiting:
                del waiting[entry.id]
            unique = entry.id if entry.id and entry.id not in seen else f"{entry.id}#{number}"
            seen.add(entry.id)
            waiting.setdefault(entry.id, []).append(unique)
            entry, answering = entry._replace(id=unique), False
        elif isinstance(entry, Answer):
            queue = waiting.get(entry.id) or (None if entry.id else next(filter(None, waiting.values()), None))
            entry, answering = entry._replace(id=queue.pop(0)) if queue else entry, True
        yield entry

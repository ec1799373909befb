"""Reads the token counts of a model's reply, in each of the three APIs."""

from collections.abc import Iterable

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, dollars, record, string
from driftctl.transcripts.entries import max_usage


def reply_usage(documents: Iterable[object]) -> Usage | None:
    """Return the usage of one reply, from its body or its streamed events. The id is empty if the reply has none."""
    total = Usage("")
    for document in map(record, documents):
        reply = record(document.get("response") or document.get("message")) or document
        counts = record(reply.get("usage"))
        if "prompt_tokens" in counts:
            usage = chat_usage(reply)
        elif "input_tokens_details" in counts:
            usage = responses_usage(reply)
        else:
            usage = anthropic_usage(reply)
        if not usage.cache_write_1h:  # Anthropic's last event sums the 5-minute and 1-hour cache writes.
            usage = usage._replace(cache_write=max(usage.cache_write - total.cache_write_1h, 0))
        total = max_usage(total, usage)._replace(id=total.id or usage.id)
    return total if total.tokens else None


def anthropic_usage(reply: Record, fallback_id: str = "") -> Usage:
    usage = record(reply.get("usage"))
    tiers = record(usage.get("cache_creation"))
    written_1h = count(tiers.get("ephemeral_1h_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    return Usage(
        string(reply.get("id")) or fallback_id,
        string(reply.get("model")) or None,
        input=count(usage.get("input_tokens")),
        output=count(usage.get("output_tokens")),
        cache_read=count(usage.get("cache_read_input_tokens")),
        cache_write=max(written - written_1h, count(tiers.get("ephemeral_5m_input_tokens"))),
        cache_write_1h=written_1h,
    )


def chat_usage(reply: Record) -> Usage:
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


def responses_usage(reply: Record) -> Usage:
    """Also accept Codex's usage records, which have the cache counts directly in `usage`."""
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

"""Reads the token counts of a model's reply, in each of the three APIs."""

from collections.abc import Iterable

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, dollars, record, records, string

_PRICED_TIERS = ("fast", "ultrafast", "priority", "flex", "batch", "scale", "us")
"""The speeds, service tiers and regions that change a price. Servers have many names for the standard ones."""
_REPLY_ITERATIONS = ("message", "fallback_message")


def reply_usage(documents: Iterable[object]) -> Usage | None:
    """Return the usage of one reply, from its body or its streamed events. The id is empty if the reply has none."""
    reply: Record = {}
    counts: Record = {}
    for document in map(record, documents):
        report = record(document.get("response") or document.get("message")) or document
        reply |= {key: value for key, value in report.items() if value}
        counts |= {key: value for key, value in record(report.get("usage")).items() if value or key not in counts}
    reply["usage"] = counts
    if "prompt_tokens" in counts:
        usage = chat_usage(reply)
    else:
        usage = responses_usage(reply) if "input_tokens_details" in counts else anthropic_usage(reply)
    return usage if usage.tokens else None


def anthropic_usage(reply: Record, fallback_id: str = "") -> Usage:
    counts = record(reply.get("usage"))
    tier = _tier(counts.get("speed"), counts.get("service_tier"), counts.get("inference_geo"))
    usage = _anthropic_counts(counts, reply.get("model"), tier)
    return usage._replace(id=string(reply.get("id")) or fallback_id, iterations=_iterations(counts, usage))


def _iterations(counts: Record, total: Usage) -> tuple[Usage, ...]:
    """Return every model call of a reply, or () if `total` says it all. It leaves out compactions and advisors."""
    own, others = [], []
    for it in records(counts.get("iterations")):
        if it.get("type") in _REPLY_ITERATIONS:
            own.append(_anthropic_counts(it, it.get("model"), total.tier))
        else:  # An advisor is another model, which the request's speed does not apply to.
            tier = _tier(counts.get("service_tier"), counts.get("inference_geo")) if it.get("model") else total.tier
            others.append(_anthropic_counts(it, it.get("model"), tier))
    is_plain = len(own) == 1 and own[0].model in (None, total.model) and not others
    if is_plain or not own or sum(it.output for it in own) < total.output:  # The last one may be unfinished.
        return (total, *others) if others else ()
    return (*own, *others)


def _anthropic_counts(counts: Record, model: object, tier: str | None) -> Usage:
    lifetimes = record(counts.get("cache_creation"))
    written_1h = count(lifetimes.get("ephemeral_1h_input_tokens"))
    written = count(counts.get("cache_creation_input_tokens"))
    return Usage(
        "",
        string(model) or None,
        input=count(counts.get("input_tokens")),
        output=count(counts.get("output_tokens")),
        cache_read=count(counts.get("cache_read_input_tokens")),
        cache_write=max(written - written_1h, count(lifetimes.get("ephemeral_5m_input_tokens"))),
        cache_write_1h=written_1h,
        tier=tier,
    )


def _tier(*names: object) -> str:
    return "+".join(it for it in map(string, names) if it in _PRICED_TIERS)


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
        tier=_tier(reply.get("service_tier")),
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
        tier=_tier(reply.get("service_tier")),
    )

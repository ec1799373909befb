"""The cost of tokens. The user's prices come first, then the client's own figure, then the bundled rates.

Anthropic's API lists a server-side compaction, an advisor and a fallback model in `usage.iterations`, and leaves them
out of the reply's own counts. Each iteration is priced by its own model and prompt length. A tier with no known rates
has no cost, never the standard one. A reply that was recorded before iterations and tiers were read keeps its cost.
"""

import time
from collections.abc import Iterable
from fnmatch import fnmatchcase

from driftctl.config.value_types import Rates, parse_price
from driftctl.model.calls import Usage
from driftctl.model.prompts import Spend
from driftctl.text.json_fields import Record

_CACHE_TTL = 7 * 86400
"""Seconds until cached rates are looked up again, to pick up an upgrade or a price that changes on a set date."""


class Prices:
    """Prices replies. The bundled rates load too slowly for a hook, so store `cache` (JSON) and pass it in again."""

    def __init__(self, overrides: Iterable[str] = (), cache: Record | None = None) -> None:
        # Brackets are literal in some model names, such as `claude-opus-4-6[1m]`.
        self._overrides = [(name.replace("[", "[[]"), rates) for name, rates in map(parse_price, overrides)]
        self.cache: Record = dict(cache or {})
        self.cache_changed = False

    def cost(self, usage: Usage) -> float | None:
        """Return the cost in dollars, or None if any part of the reply has no known price."""
        if usage.iterations:
            return self.spend(usage.parts).usd
        name = price_name(usage)
        rates = next((it for pattern, it in self._overrides if fnmatchcase(name, pattern)), None)
        if rates is None and usage.usd is not None:
            return usage.usd
        if rates is None and usage.model:
            # A sum of replies does not show how long any one prompt was, so it gets the base rates.
            length = 0 if usage.is_sum else usage.tokens - usage.output
            rates = next((it for start, it in reversed(self._rates(usage)) if length > start or not start), None)
        if rates is None:
            return None
        counts = (usage.input, usage.output, usage.cache_read, usage.cache_write, usage.cache_write_1h)
        return sum(tokens * rate for tokens, rate in zip(counts, rates, strict=True)) / 1e6

    def spend(self, replies: Iterable[Usage]) -> Spend:
        """Add up replies. The models without a price are named as `prices.models` needs them."""
        costs = [(usage, self.cost(usage)) for usage in replies]
        known = [usd for _, usd in costs if usd is not None]
        unpriced = [usage for usage, usd in costs if usd is None]
        names = {price_name(it) for usage in unpriced for it in usage.parts if it.model and self.cost(it) is None}
        priced = sum(known) if known else None
        tokens = sum(usage.tokens for usage, _ in costs)
        missing = sum(it.tokens for it in unpriced)
        return Spend(None if unpriced else priced, tokens, priced, missing, tuple(sorted(names)))

    def unpriced_name(self, usage: Usage) -> str | None:
        """Return the name to store with a reply that has no price."""
        return next(iter(self.spend([usage]).unpriced_models), None)

    def _rates(self, usage: Usage) -> list[tuple[int, Rates]]:
        name = price_name(usage)
        try:
            if 0 <= time.time() - self.cache[name]["at"] < _CACHE_TTL:
                return [(int(start), Rates(*map(float, rates))) for start, rates in self.cache[name]["tiers"]]
        except (LookupError, TypeError, ValueError):
            pass
        from driftctl.transcripts.bundled_prices import rates_by_length

        found = rates_by_length((usage.model or "").lower(), usage.tier or "")
        self.cache[name] = {"at": int(time.time()), "tiers": [[start, list(rates)] for start, rates in found]}
        self.cache_changed = True
        return found


def price_name(usage: Usage) -> str:
    """Return the name that `prices.models` is matched against, such as `claude-opus-4-6+fast`."""
    return "+".join(filter(None, (usage.model, usage.tier))).lower()

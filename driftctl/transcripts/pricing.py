"""The cost of tokens. The user's prices come first, then the client's own figure, then the bundled rates."""

import time
from collections.abc import Iterable
from fnmatch import fnmatchcase

from driftctl.config.value_types import Rates, parse_price
from driftctl.model.calls import Usage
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
            return self.total(usage.parts)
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

    def unpriced(self, replies: Iterable[Usage]) -> set[str]:
        """Return the names that `prices.models` needs for these replies to have a cost."""
        return {price_name(it) for usage in replies for it in usage.parts if it.model and self.cost(it) is None}

    def total(self, replies: Iterable[Usage]) -> float | None:
        """Return None if there are no replies or any has no price, since a partial sum would pass for the total."""
        costs = [self.cost(usage) for usage in replies]
        return None if not costs or None in costs else sum(filter(None, costs), 0.0)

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

"""What tokens cost: by the user's prices, else by the client's own figure, else by the bundled rates."""

import time
from collections.abc import Iterable
from fnmatch import fnmatchcase

from driftctl.config.value_types import Rates, parse_price
from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record

_CARD_LIFE = 7 * 86400
"""After this a kept card is looked up again, to follow an upgrade or a price that changes on a set date."""


class Prices:
    """Loading the bundled rates takes longer than a hook may. Keep `cards`, which is JSON, and pass it in again."""

    def __init__(self, overrides: Iterable[str] = (), cards: Record | None = None) -> None:
        self._overrides = [parse_price(text) for text in overrides]
        self.cards: Record = dict(cards or {})
        self.learnt = False
        """Whether `cards` has changed."""

    def of(self, usage: Usage) -> float | None:
        """In dollars. None if the model is unknown."""
        model = (usage.model or "").lower()
        rates = self._overridden(model)
        if rates is None and usage.usd is not None:
            return usage.usd
        if rates is None and model:
            # A sum of many replies says nothing of how long any one prompt was.
            prompt = 0 if usage.is_sum else usage.tokens - usage.output
            rates = next((it for start, it in reversed(self._card(model)) if prompt > start or not start), None)
        if rates is None:
            return None
        counts = (usage.input, usage.output, usage.cache_read, usage.cache_write, usage.cache_write_1h)
        return sum(tokens * rate for tokens, rate in zip(counts, rates, strict=True)) / 1e6

    def total(self, replies: Iterable[Usage]) -> float | None:
        """None if there is no reply, or if any has no price: a part would pass for the whole."""
        costs = [self.of(usage) for usage in replies]
        return None if not costs or None in costs else sum(filter(None, costs), 0.0)

    def _overridden(self, model: str) -> Rates | None:
        # Brackets are part of some names, as in `claude-opus-4-6[1m]`.
        return next((rates for name, rates in self._overrides if fnmatchcase(model, name.replace("[", "[[]"))), None)

    def _card(self, model: str) -> list[tuple[int, Rates]]:
        try:
            if 0 <= time.time() - self.cards[model]["at"] < _CARD_LIFE:
                return [(int(start), Rates(*map(float, rates))) for start, rates in self.cards[model]["tiers"]]
        except (LookupError, TypeError, ValueError):
            pass
        from driftctl.transcripts.bundled_prices import rate_card

        card = rate_card(model)
        self.cards[model] = {"at": int(time.time()), "tiers": [[start, list(rates)] for start, rates in card]}
        self.learnt = True
        return card

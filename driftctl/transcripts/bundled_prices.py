"""A model's rates, from the data that ships inside genai-prices. Nothing is fetched. Slow to import."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelPrice, TieredPrices

from driftctl.config.value_types import Rates, rates_from

# Our own snapshot, since a program that embeds driftctl may have told the shared one to update itself.
_BUNDLED = DataSnapshot(providers=providers, from_auto_update=False)
_LOCAL = r"^(ollama|lm_?studio|hosted_vllm)|:(latest|[\d.]+b)"
"""A model on the user's own machine does not cost what its maker charges for it."""


def rate_card(model: str) -> list[tuple[int, Rates]]:
    """Today's rates, each after the length of prompt above which it applies. Empty for an unknown model."""
    price = _price(model)
    stated = {name: rate for name in Rates._fields if (rate := getattr(price, f"{name}_mtok", None)) is not None}
    if not {"input", "output"} <= stated.keys():
        return []
    starts = {tier.start for rate in stated.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return [
        (start, rates_from({name: _rate_above(start, rate) for name, rate in stated.items()}))
        for start in sorted(starts | {0})
    ]


def _price(model: str) -> ModelPrice | None:
    if re.search(_LOCAL, model):
        return None
    prefix, _, rest = model.partition("/")
    guesses: list[tuple[str, str | None]] = [(model, None)]
    if rest:
        guesses += [(rest, prefix), (model, "openrouter"), (model.rpartition("/")[2], None)]
    if re.search(r"(^|[./])(anthropic|amazon|meta|mistral)\.", model):
        guesses.append((model.rpartition("/")[2], "aws"))
    # A few providers are cheaper at night. A fixed hour keeps one transcript at one price.
    noon = datetime.now(UTC).replace(hour=12)
    for name, provider in guesses:
        with suppress(LookupError):
            return _BUNDLED.find_provider_model(name, None, provider, None)[1].get_prices(noon)
    return None


def _rate_above(start: int, rate: Decimal | TieredPrices) -> float:
    if not isinstance(rate, TieredPrices):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))

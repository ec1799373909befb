"""A model's rates, from the data that ships inside genai-prices. Nothing is fetched. Slow to import."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelPrice, TieredPrices

from driftctl.config.value_types import Rates, rates_from

# Use a private copy, since a program that embeds driftctl may have set the shared one to update itself.
_BUNDLED = DataSnapshot(providers=providers, from_auto_update=False)
_LOCAL_MODEL = r"^(ollama|lm_?studio|hosted_vllm)|:(latest|[\d.]+b)"
"""Matches a model that runs on the user's own machine, to which its vendor's prices do not apply."""


def rate_tiers(model: str) -> list[tuple[int, Rates]]:
    """Return today's rates, each with the prompt length above which it applies, or [] for an unknown model."""
    price = _find_price(model)
    rates = {name: rate for name in Rates._fields if (rate := getattr(price, f"{name}_mtok", None)) is not None}
    if not {"input", "output"} <= rates.keys():
        return []
    starts = {tier.start for rate in rates.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return [
        (start, rates_from({name: _rate_above(start, rate) for name, rate in rates.items()}))
        for start in sorted(starts | {0})
    ]


def _find_price(model: str) -> ModelPrice | None:
    if re.search(_LOCAL_MODEL, model):
        return None
    prefix, _, rest = model.partition("/")
    candidates: list[tuple[str, str | None]] = [(model, None)]
    if rest:
        candidates += [(rest, prefix), (model, "openrouter"), (model.rpartition("/")[2], None)]
    if re.search(r"(^|[./])(anthropic|amazon|meta|mistral)\.", model):
        candidates.append((model.rpartition("/")[2], "aws"))
    # A few providers are cheaper at night. A fixed hour keeps a transcript's cost the same all day.
    noon = datetime.now(UTC).replace(hour=12)
    for name, provider in candidates:
        with suppress(LookupError):
            return _BUNDLED.find_provider_model(name, None, provider, None)[1].get_prices(noon)
    return None


def _rate_above(start: int, rate: Decimal | TieredPrices) -> float:
    if not isinstance(rate, TieredPrices):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))

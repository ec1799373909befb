"""A model's rates, from the data that ships inside genai-prices. Nothing is fetched. Slow to import."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from driftctl.config.value_types import Rates, rates_from

# Use a private copy, since a program that embeds driftctl may have set the shared one to update itself.
_BUNDLED = DataSnapshot(providers=providers, from_auto_update=False)
_LOCAL_MODEL = r"^(ollama|lm_?studio|hosted_vllm)|:(latest|[\d.]+b)"
"""Matches a model that runs on the user's own machine, to which its vendor's prices do not apply."""
_BEDROCK_ID = r"^([a-z-]+\.)?[a-z]+\.[a-z]"
"""Matches `VENDOR.MODEL`, with or without a region before it."""
_TIER_SUFFIX = r"[-:](fast|free|nitro)$"
"""Gateways name a tier in the model's id, and the library may match such an id to the standard model."""
_CONTEXT_SUFFIX = r"\[\w+\]$"


def rates_by_length(model: str, tier: str) -> list[tuple[int, Rates]]:
    """Return today's rates, each with the prompt length above which it applies, or [] if they are unknown."""
    if not (info := _find_model(model)):
        return []
    if (suffix := re.search(_TIER_SUFFIX, model)) and suffix[1] not in info.id:
        tier = suffix[1]
    price = _price(info, tier)
    rates = {name: rate for name in Rates._fields if (rate := getattr(price, f"{name}_mtok", None)) is not None}
    if not {"input", "output"} <= rates.keys():
        return []
    starts = {tier.start for rate in rates.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return [
        (start, rates_from({name: _rate_above(start, rate) for name, rate in rates.items()}))
        for start in sorted(starts | {0})
    ]


def _price(model: ModelInfo, tier: str) -> ModelPrice | None:
    """Return None for a tier that the data has no rates for. The library would give the standard ones."""
    # A few providers are cheaper at night. A fixed hour keeps a transcript's cost the same all day.
    noon = datetime.now(UTC).replace(hour=12)
    if not tier:
        return model.get_prices(noon)
    for variant in model.price_variants or ():
        if [*variant.when.values()] == [tier] and (not variant.constraint or variant.constraint.active(noon)):
            return model.get_prices(noon, variant.when)
    return None


def _find_model(model: str) -> ModelInfo | None:
    if re.search(_LOCAL_MODEL, model):
        return None
    model = re.sub(_CONTEXT_SUFFIX, "", model)
    prefix, _, rest = model.partition("/")
    name = model.rpartition("/")[2]
    candidates: list[tuple[str, str | None]] = []
    if re.search(_BEDROCK_ID, name):  # First, because a regional profile costs more than the vendor's own API.
        candidates.append((name, "aws"))
    if rest and ":" in name:  # OpenRouter's variants, such as `:free`, have prices of their own.
        candidates.append((model.removeprefix("openrouter/"), "openrouter"))
    candidates.append((model, None))
    if rest:
        candidates += [(rest, prefix), (model, "openrouter"), (name, None)]
    if "@" in name:  # Vertex AI puts the version after an @, where the vendor has a hyphen or nothing.
        undated = re.sub(r"(-v\d)?@.*", "", name)
        candidates += [(name.replace("@", "-"), None), (undated, None)]
    for candidate, provider in candidates:
        with suppress(LookupError):
            return _BUNDLED.find_provider_model(candidate, None, provider, None)[1]
    return None


def _rate_above(start: int, rate: Decimal | TieredPrices) -> float:
    if not isinstance(rate, TieredPrices):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))

"""What a model charges, and how a user writes that down."""

from typing import NamedTuple


class Rates(NamedTuple):
    """Dollars for a million tokens. The names are those of `Usage`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def rates_from(stated: dict[str, float]) -> Rates:
    """Tokens in a cache tier that has no rate of its own cost what they would have cost outside it."""
    plain = stated["input"]
    written = stated.get("cache_write", plain)
    return Rates(
        plain, stated["output"], stated.get("cache_read", plain), written, stated.get("cache_write_1h", written)
    )


def parse_price(text: str) -> tuple[str, Rates]:
    """`MODEL input=3 output=15 cache_read=0.3`, where MODEL may hold `*`. Raises ValueError for anything else."""
    model, *words = text.replace(",", " ").split()
    stated = {name: float(rate.removeprefix("$")) for name, _, rate in (word.partition("=") for word in words)}
    named = {"input", "output"} <= stated.keys() <= set(Rates._fields) and len(stated) == len(words)
    if not named or not all(0 <= rate < 1e9 for rate in stated.values()):
        raise ValueError(text)
    return model.lower(), rates_from(stated)

"""Settings for what tokens cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PriceSettings:
    pass

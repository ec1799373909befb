"""Settings for how much history is kept."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StoreSettings:
    pass

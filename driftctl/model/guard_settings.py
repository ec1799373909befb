"""Settings for how the guard answers an agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GuardSettings:
    pass

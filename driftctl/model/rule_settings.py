"""Settings for the rules about calls and claims."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RuleSettings:
    pass

"""Evidence that the files worked, tied to the step that it was gathered on."""

from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"


class Check(NamedTuple):
    step: int
    """The files that it started on."""
    key: str
    """The same for every run of one check in one folder, however it was wrapped or piped."""
    command: str
    """Redacted, and cut short."""
    outcome: Outcome
    reason: str

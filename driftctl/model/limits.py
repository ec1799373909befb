"""What the brake holds runs to, and what it knows of each. The values of the enums are stored."""

from enum import StrEnum
from typing import NamedTuple

from driftctl.model.agent_events import Ending


class Measure(StrEnum):
    CALLS = "calls"
    TOKENS = "tokens"


class Source(StrEnum):
    WATCHED = "watched"
    FILES = "files"
    BUDGET = "budget"


class Limit(NamedTuple):
    length: int
    """A run goes over when it is longer."""
    measure: Measure = Measure.CALLS
    source: Source = Source.BUDGET
    runs: int = 0
    """The good runs that it was learnt from."""
    alpha: float | None = None
    confidence: float | None = None
    time: float | None = None


class Feedback(StrEnum):
    MISTAKEN = "mistaken"
    EXCLUDED = "excluded"


class Meter(NamedTuple):
    """How a run stands against a limit. `guard reset` starts it afresh, while the run keeps its whole length."""

    calls_before: int = 0
    tokens_before: int = 0
    allowed_calls: int = 0
    allowed_tokens: int = 0
    """How far someone has let it go past the limit."""

    def length(self, limit: Limit, calls: int, tokens: int | None) -> int:
        return calls - self.calls_before if limit.measure is Measure.CALLS else (tokens or 0) - self.tokens_before

    def allowed(self, limit: Limit) -> int:
        return max(limit.length, self.allowed_calls if limit.measure is Measure.CALLS else self.allowed_tokens)

    def refuses_next(self, limit: Limit, calls: int, tokens: int | None) -> bool:
        """The tokens of a call are spent by the time that it is made."""
        return self.length(limit, calls + 1, tokens) > self.allowed(limit)

    def doubled(self, limit: Limit, calls: int, tokens: int | None) -> "Meter":
        twice = 2 * max(self.length(limit, calls, tokens), self.allowed(limit))
        is_calls = limit.measure is Measure.CALLS
        return self._replace(allowed_calls=twice) if is_calls else self._replace(allowed_tokens=twice)


class RunRecord(NamedTuple):
    id: str
    client: str
    task: str
    """A client's conversation, or the name that a task in Python was given."""
    started: float
    active: float
    calls: int = 0
    """Those that were let through, whether or not they have ended."""
    tokens: int | None = None
    ending: Ending | None = None
    cut_short: bool = False
    """The limit stopped it, or held it for an answer that was not yes."""
    reason: str = ""
    """Why it was stopped."""
    meter: Meter = Meter()
    success: bool | None = None
    budget: int = 0
    """One that its brake was given in code."""
    subagent: str = ""
    session: int | None = None
    feedback: Feedback | None = None

    @property
    def was_stopped(self) -> bool:
        return self.cut_short or self.ending is Ending.STOPPED

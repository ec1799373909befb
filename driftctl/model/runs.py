"""What the brake holds runs to, and what it knows of each. The values of the enums are stored.

What is kept of a run that the guard watches.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.model.agent_events import Agent, Ending


class Measure(StrEnum):
    CALLS = "calls"
    TOKENS = "tokens"


class LimitSource(StrEnum):
    WATCHED = "watched"
    FILES = "files"
    BUDGET = "budget"


class Limit(NamedTuple):
    length: int
    """A run goes over when it is longer."""
    measure: Measure = Measure.CALLS
    source: LimitSource = LimitSource.BUDGET
    runs: int = 0
    """The good runs that it was learnt from."""
    alpha: float | None = None
    confidence: float | None = None
    time: float | None = None


class Feedback(StrEnum):
    MISTAKEN = "mistaken"
    EXCLUDED = "excluded"


class LimitOffsets(NamedTuple):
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

    def doubled(self, limit: Limit, calls: int, tokens: int | None) -> "LimitOffsets":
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
    meter: LimitOffsets = LimitOffsets()
    success: bool | None = None
    budget: int = 0
    """One that its brake was given in code."""
    subagent: str = ""
    session: int | None = None
    feedback: Feedback | None = None

    @property
    def was_stopped(self) -> bool:
        return self.cut_short or self.ending is Ending.STOPPED


class RunState:
    """What the guard must remember from one hook to the next. Plain JSON, and dropped when the run is over."""

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self.watcher: dict[str, Any] | None = None
        self.first_tree = ""
        """The files before its first call, which the watcher starts from."""
        self.dialogue: dict[str, Any] | None = None
        self.brief: tuple[int, str] | None = None
        """The session that it was given in, and its text."""
        self.prompt = self.stop = ""
        """Hashes, to tell a second delivery."""
        self.refusals = 0
        self.stopped_because = ""
        self.sent_back: list[str] = []
        """The grounds on which a stop has been refused. Each serves once."""
        self.hints: list[str] = []
        """Those that wait for a moment at which the client can take one."""
        self.told: list[str] = []
        """Keys of the latest things that were said, so that none is said twice."""
        self.steps: list[int] = []
        """The latest that the run made."""
        self.background: dict[str, str] = {}
        """The redacted command of each check that is running in the background, by call."""
        self.off_goal = 0
        """The latest step of a detour that the agent has been told of."""
        self.alarm = ""
        """The latest that the rules about calls have raised, with which to explain a stop."""
        self.asked: dict[str, str] = {}
        """The question that each call at the limit is waiting on."""
        self.offer: Sequence[int] | None = None
        """The run's meter, if the answer is yes."""
        vars(self).update(saved or {})

    def first_time(self, key: str) -> bool:
        """True once for each key."""
        if key in self.told:
            return False
        self.told = [*self.told[-200:], key]
        return True


class WatchedRun:
    def __init__(self, number: int, agent: Agent, session: int, first_step: int) -> None:
        self.number = number
        self.agent = agent
        self.session = session
        self.first_step = first_step
        """The files that it began on."""
        self.calls = 0
        """Those that have ended."""
        self.length = 0
        """Those that were let through, ended or not. The brake counts these."""
        self.meter: Sequence[int] = ()
        """The fields of a `LimitOffsets`, which a hook imports only where there is a limit."""
        self.cut_short = False
        self.tokens: int | None = None
        self.ending: Ending | None = None
        """None while it goes on, and if the client never said."""
        self.notes = RunState()

    def approve_extension(self) -> None:
        """Someone was asked at the limit, and said yes."""
        if self.notes.offer:
            self.meter, self.cut_short = self.notes.offer, self.ending is Ending.STOPPED
        self.notes.offer, self.notes.asked = None, {}


class Phase(StrEnum):
    STARTED = "started"
    REFUSED = "refused"
    DONE = "done"


class PendingCall(NamedTuple):
    """Where a call stands, between the hooks that report it."""

    key: str
    phase: Phase
    stamp: str
    input: str | None
    step: int
    time: float
    writing: bool
    """It may be changing files now. One that went into the background is done, and still writing."""


class LastSnapshot(NamedTuple):
    """As of the latest hook that took a snapshot, for the hooks that take none."""

    step: int = 0
    tree: str = ""
    check_programs: tuple[str, ...] = ()
    """Those that the user's own checks start with. Such a command may only read, and still be evidence."""

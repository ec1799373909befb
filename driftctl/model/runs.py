"""Agent runs and their limits. Enum values, and the fields of `Limit`, `RunRecord` and `RunState`, are stored."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.model.agent_events import Agent, Ending
from driftctl.system.struct import Struct, field

MAX_WRITE_SECONDS = 600
"""How long an unfinished call counts as writing. A client that is killed never reports the end of its call."""


class Measure(StrEnum):
    CALLS = "calls"
    TOKENS = "tokens"


class LimitSource(StrEnum):
    WATCHED = "watched"
    FILES = "files"
    BUDGET = "budget"


class Limit(NamedTuple):
    length: int
    """The longest that a run may be."""
    measure: Measure = Measure.CALLS
    source: LimitSource = LimitSource.BUDGET
    runs: int = 0
    """The number of good runs that it was calibrated on."""
    alpha: float | None = None
    confidence: float | None = None
    time: float | None = None


class Feedback(StrEnum):
    MISTAKEN = "mistaken"
    EXCLUDED = "excluded"


class LimitOffsets(NamedTuple):
    """Adjustments to one run's limit. `guard reset` stores the counts so far here, so the run keeps its full length."""

    calls_before: int = 0
    tokens_before: int = 0
    allowed_calls: int = 0
    allowed_tokens: int = 0
    """The higher limit that a user has approved for this run, or 0."""

    def length(self, limit: Limit, calls: int, tokens: int | None) -> int:
        return calls - self.calls_before if limit.measure is Measure.CALLS else (tokens or 0) - self.tokens_before

    def allowed(self, limit: Limit) -> int:
        return max(limit.length, self.allowed_calls if limit.measure is Measure.CALLS else self.allowed_tokens)

    def refuses_next(self, limit: Limit, calls: int, tokens: int | None) -> bool:
        """Return whether one more call exceeds the limit. Its tokens are already spent, so `tokens` includes them."""
        return self.length(limit, calls + 1, tokens) > self.allowed(limit)

    def doubled(self, limit: Limit, calls: int, tokens: int | None) -> "LimitOffsets":
        twice = 2 * max(self.length(limit, calls, tokens), self.allowed(limit))
        is_calls = limit.measure is Measure.CALLS
        return self._replace(allowed_calls=twice) if is_calls else self._replace(allowed_tokens=twice)


class RunRecord(NamedTuple):
    """A run as the brake sees it, whether it comes from the journal or from a Python brake's JSONL file."""

    id: str
    client: str
    task: str
    """A client's conversation, or the name that a task in Python was given."""
    started: float
    active: float
    calls: int = 0
    """The calls that were admitted, whether or not they have ended."""
    tokens: int | None = None
    ending: Ending | None = None
    cut_short: bool = False
    """Whether the limit stopped it, or prompted the user, who did not approve."""
    reason: str = ""
    """Why it was stopped."""
    meter: LimitOffsets = LimitOffsets()
    success: bool | None = None
    budget: int = 0
    """The budget that was passed to its brake in Python, or 0."""
    subagent: str = ""
    session: int | None = None
    feedback: Feedback | None = None
    prompt: int | None = None

    @property
    def was_stopped(self) -> bool:
        return self.cut_short or self.ending is Ending.STOPPED


class RunState:
    """The guard's state between agent hooks. It is stored as JSON, and dropped when the run is over."""

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self.watcher: dict[str, Any] | None = None
        self.first_tree = ""
        """The tree before the first call, which the call rules start from."""
        self.dialogue: dict[str, Any] | None = None
        self.timed: dict[str, Any] | None = None
        self.is_check_due = False
        """Whether the hook after a call must run the timed checks."""
        self.refuses_calls = False
        """Whether every further call is refused, even if the client can end a run. Not every hook's stop is obeyed."""
        self.brief: tuple[int, str] | None = None
        """The session in which the brief was given, and its text."""
        self.prompt = self.stop = ""
        """Hashes of the latest prompt and stop events, to detect a duplicate delivery."""
        self.pointers: list[str] = []
        """The documents, addresses and ticket numbers that the prompt points to."""
        self.refusals = 0
        self.stopped_because = ""
        self.sent_back: list[str] = []
        """The reasons for which a stop has been blocked. Each blocks only once."""
        self.hints: list[str] = []
        """Hints that are queued until an event at which the client accepts one."""
        self.told: list[str] = []
        """The keys of recent messages, so that none is sent twice."""
        self.steps: list[int] = []
        """The latest steps that the run made."""
        self.background: dict[str, str] = {}
        """The redacted command of each test run that is in the background, by call."""
        self.off_goal = 0
        """The latest step of a detour that the agent has been told of."""
        self.alarm = ""
        """The latest message from the call rules, which is used to explain a stop."""
        self.asked: dict[str, str] = {}
        """The question that each call at the limit is waiting on."""
        self.offer: Sequence[int] | None = None
        """The `LimitOffsets` that the run gets if the user approves."""
        vars(self).update(saved or {})

    def first_time(self, key: str) -> bool:
        """Return True the first time that a key is passed, and False after that."""
        if key in self.told:
            return False
        self.told = [*self.told[-200:], key]
        return True


class RunRow(Struct):
    """A row of the journal's runs table."""

    number: int
    agent: Agent
    session: int
    first_step: int
    started: float
    active: float
    ended_calls: int = 0
    """The calls that have ended. Alerts and export report this count."""
    admitted_calls: int = 0
    """The calls that were admitted, whether or not they have ended. The limit applies to this count."""
    tokens: int | None = None
    ending: Ending | None = None
    """None while the run continues, or if the client never reported its end."""
    cut_short: bool = False
    meter: LimitOffsets = field(default_factory=LimitOffsets)
    feedback: Feedback | None = None
    state: RunState = field(default_factory=RunState)
    prompt: int | None = None

    def to_record(self, stop_message: str = "") -> RunRecord:
        return RunRecord(
            *(str(self.number), self.agent.client, self.agent.task, self.started, self.active),
            *(self.admitted_calls, self.tokens, self.ending, self.cut_short),
            reason=stop_message and f"{stop_message[0].upper()}{stop_message[1:]}.",
            meter=self.meter,
            subagent=self.agent.subagent,
            session=self.session,
            feedback=self.feedback,
            prompt=self.prompt,
        )

    def approve_extension(self) -> None:
        """Raise the run's limit to the one that the user was offered."""
        if self.state.offer:
            self.meter, self.cut_short = LimitOffsets(*self.state.offer), self.ending is Ending.STOPPED
        self.state.offer, self.state.asked = None, {}


class Phase(StrEnum):
    STARTED = "started"
    REFUSED = "refused"
    DONE = "done"


class PendingCall(NamedTuple):
    """The state of a tool call between the agent hooks that report it."""

    key: str
    phase: Phase
    stamp: str
    input: str | None
    step: int
    time: float
    writing: bool
    """Whether it may be changing files now. A background call can be `DONE` and still writing."""


class LastSnapshot(NamedTuple):
    """Data from the latest agent hook that took a snapshot, saved for the hooks that take none."""

    step: int = 0
    tree: str = ""
    check_programs: tuple[str, ...] = ()
    """The programs of the user's own test commands. Such a command is evidence even if it only reads."""

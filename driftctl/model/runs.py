"""What is kept of a run that the guard watches."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.model.agent_events import Agent, Ending


@dataclass(repr=False, eq=False)
class Notes:
    """What the guard must remember from one hook to the next. Plain JSON, and dropped when the run is over."""

    watcher: dict[str, Any] | None = None
    dialogue: dict[str, Any] | None = None
    brief: tuple[int, str] | None = None
    """The session that it was given in, and its text."""
    prompt: str = ""
    """Hashed, as is `stop`, to tell a second delivery."""
    stop: str = ""
    refusals: int = 0
    stopped_because: str = ""
    sent_back: list[str] = field(default_factory=list)
    """The grounds on which a stop has been refused. Each serves once."""
    hints: list[str] = field(default_factory=list)
    """Those that wait for a moment at which the client can take one."""
    told: list[str] = field(default_factory=list)
    """Keys of the latest things that were said, so that none is said twice."""
    steps: list[int] = field(default_factory=list)
    """The latest that the run made."""

    def is_news(self, key: str) -> bool:
        """True once for each key."""
        if key in self.told:
            return False
        self.told = [*self.told[-200:], key]
        return True


@dataclass(repr=False, eq=False)
class WatchedRun:
    number: int
    agent: Agent
    session: int
    first_step: int
    """The files that it began on."""
    calls: int
    tokens: int | None
    ending: Ending | None
    """None while it goes on, and if the client never said."""
    notes: Notes


class Phase(StrEnum):
    STARTED = "started"
    REFUSED = "refused"
    DONE = "done"


class Mark(NamedTuple):
    """Where a call stands, between the hooks that report it."""

    key: str
    phase: Phase
    stamp: str
    input: str | None
    step: int
    time: float
    writing: bool
    """It may be changing files now. One that went into the background is done, and still writing."""


class Files(NamedTuple):
    """As of the latest hook that took a snapshot, for the hooks that take none."""

    step: int = 0
    tree: str = ""
    check_programs: tuple[str, ...] = ()
    """Those that the user's own checks start with. Such a command may only read, and still be evidence."""

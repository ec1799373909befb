"""What the guard is told while an agent works, and what it answers. No client's own format reaches past here."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from driftctl.model.calls import ToolUse

SIGNATURE = "driftctl: "
"""Starts all that the guard says, so that the agent knows who speaks, and an echo is not taken for the user."""


class EventType(Enum):
    SESSION_START = auto()
    SESSION_RESUMED = auto()
    COMPACTED = auto()
    PROMPT = auto()
    COMMAND = auto()
    """A prompt that is meant for driftctl. Its text is the words after that name."""
    BEFORE_CALL = auto()
    AFTER_CALLS = auto()
    BACKGROUND_END = auto()
    REASONING = auto()
    SUBAGENT_START = auto()
    SUBAGENT_STOP = auto()
    TASK_DONE = auto()
    STOP = auto()
    SESSION_END = auto()


class Agent(NamedTuple):
    """Each has runs, and a window of calls, of its own."""

    client: str
    task: str
    subagent: str = ""
    subagent_type: str = ""

    @property
    def parent(self) -> "Agent":
        return Agent(self.client, self.task)


class Event(NamedTuple):
    type: EventType
    agent: Agent
    calls: tuple[ToolUse, ...] = ()
    """Before a call, that one, with no result."""
    text: str = ""
    """The prompt, the agent's last message, its reasoning so far, or what a finished task was."""
    folder: str = ""
    """Where a command runs."""
    transcript: str = ""
    stamp: str = ""
    """Where calls have no id: whatever tells a second delivery from a second call."""
    can_ask: bool = False
    """Someone is there to answer, and the client can put the question."""
    can_stop: bool = True
    """If the client cannot end a run, every call of a stopped one is refused."""
    was_sent_back: bool = False
    """This stop follows one that a hook refused."""
    is_partial: bool = False
    """Background work is still running, or the reasoning is still streaming."""
    fails_silently: bool = False
    """If this call fails, nothing will be reported after it."""
    hides_subagents: bool = False
    """A subagent's calls look like its parent's, and only its start and stop round them tell."""
    streams_reasoning: bool = False
    """Its reasoning comes as events, so that in its transcript is no news."""


class Action(StrEnum):
    ALLOW = "allow"
    HINT = "hint"
    ASK = "ask"
    BLOCK = "block"
    STOP = "stop"


class Verdict(NamedTuple):
    action: Action = Action.ALLOW
    reason: str = ""
    """For the agent, or for whoever is asked."""
    notice: str = ""
    """For the user alone."""


ALLOW = Verdict()


class Ending(StrEnum):
    """How a run ended. The values are stored."""

    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    STOPPED = "stopped"


class Actor(StrEnum):
    AGENT = "agent"
    USER = "user"
    MIXED = "mixed"

"""The events that the guard receives and the verdicts that it returns, independent of any client's format."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from driftctl.model.calls import ToolUse, Usage

SIGNATURE = "driftctl: "
"""The prefix of every guard message. It tells the agent who is speaking, and tells an echo from a prompt."""


class EventType(Enum):
    SESSION_START = auto()
    SESSION_RESUMED = auto()
    COMPACTED = auto()
    PROMPT = auto()
    COMMAND = auto()
    """A `/driftctl` command typed in the chat. The event's text is its arguments."""
    BEFORE_CALL = auto()
    AFTER_CALLS = auto()
    BACKGROUND_END = auto()
    REASONING = auto()
    USAGE = auto()
    """What a reply cost, from a client that has no transcript to read it from."""
    SUBAGENT_START = auto()
    SUBAGENT_STOP = auto()
    TASK_DONE = auto()
    STOP = auto()
    INTERRUPTED = auto()
    """The user or an error ended the run, and no STOP follows."""
    SESSION_END = auto()


class Agent(NamedTuple):
    """A main agent or one of its subagents. Each has its own runs."""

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
    """For BEFORE_CALL, the one call that is about to run."""
    text: str = ""
    """The prompt, the agent's last message, its reasoning so far, or what a finished task was."""
    folder: str = ""
    """The working directory of a command."""
    transcript: str = ""
    usage: tuple[Usage, ...] = ()
    stamp: str = ""
    """For clients whose calls have no id: a value that tells a duplicate delivery from a repeated call."""
    can_ask: bool = False
    """Whether the client can ask the user for approval."""
    can_stop: bool = True
    """Whether a verdict can end the run. If not, every further call of a stopped run is refused."""
    can_send_back: bool = True
    """Whether a verdict can make an agent that has finished continue."""
    was_sent_back: bool = False
    """Whether this stop follows one that a hook refused."""
    is_partial: bool = False
    """Whether background work is still running, or the reasoning is still streaming."""
    fails_silently: bool = False
    """Whether the client sends no event when this call fails."""
    hides_subagents: bool = False
    """Whether a subagent's calls look like its parent's, so that only its start and stop events tell them apart."""
    streams_reasoning: bool = False
    """Whether reasoning arrives as events, so that it must not be read from the transcript again."""
    is_judged: bool = True
    """False for a client that reports too little for the rules, the gate and the limit. Its work is only recorded."""


class Action(StrEnum):
    ALLOW = "allow"
    HINT = "hint"
    ASK = "ask"
    BLOCK = "block"
    STOP = "stop"


class Verdict(NamedTuple):
    action: Action = Action.ALLOW
    reason: str = ""
    """The text for the agent, or the question for the user."""
    notice: str = ""
    """Text that only the user sees."""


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

"""What an agent did and said, as hooks, transcripts, the proxy and the Python API all report it. Never stored whole."""

from collections.abc import Sequence
from typing import NamedTuple


class ToolUse(NamedTuple):
    """One call and its result."""

    tool: str
    """As the client names it."""
    input: object = None
    """Plain JSON. None is unknown, and matches no other call."""
    result: str = ""
    failed: bool | None = None
    """None if the client does not tell."""
    exit_status: int | None = None
    """Of a shell command that ran to its end."""
    id: str = ""
    cancelled: bool = False
    """The client cancelled it, or the user or a hook refused it."""
    in_background: bool = False
    """It was only started, or was still running when it was reported."""
    result_digest: str | None = None
    """Of the whole result, where `result` is cut short."""
    tokens: int | None = None
    """Spent on deciding to make it."""


class Said(NamedTuple):
    """A message from the agent, or a block of its reasoning."""

    text: str
    is_reasoning: bool = False


class Usage(NamedTuple):
    """One reply of a model. The counts do not overlap: `input` leaves out what was cached."""

    id: str
    model: str | None = None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    usd: float | None = None
    """Where the client itself gives a price."""
    is_sum: bool = False
    """It stands for several replies, of which the client gives only the total."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write + self.cache_write_1h


class Run(NamedTuple):
    """Everything that one agent did for one prompt."""

    name: str
    events: Sequence[ToolUse | Said]
    request: str | None = None
    task: str | None = None
    """Runs with the same task are tries at one job. None: it is its own."""
    conversation: str | None = None
    """Runs with the same one follow each other in one context. None: it stands alone."""
    client: str | None = None
    is_subagent: bool = False
    success: bool | None = None
    ended_by_itself: bool = True
    tokens: int | None = None
    usage: Sequence[Usage] = ()

    @property
    def calls(self) -> list[ToolUse]:
        return [event for event in self.events if isinstance(event, ToolUse)]

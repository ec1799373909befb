"""What an agent did and said, as hooks, transcripts, the proxy and the Python API all report it. Never stored whole.

What the guard's rules take in and give out. Each goes to JSON as a list, and comes back as `Type(*fields)`.

One tool call and its result, as far as they may be stored.

Evidence that the files worked, tied to the step that it was gathered on.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from driftctl.model.findings import Kind, Severity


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


class Message(NamedTuple):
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
    events: Sequence[ToolUse | Message]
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


class CallSummary(NamedTuple):
    """A call and its result, as far as the rules need them and they may be stored."""

    tool: str
    key: str | None
    """The same for two calls that are the same. None matches no other."""
    result: str
    """The same for two results that are the same."""
    input_excerpt: str = ""
    """Of an edit, the names of the files alone."""
    result_excerpt: str = ""
    """Of a failure, or a command that may write. What another tool returns may be the content of any file."""
    failed: bool = False
    cancelled: bool = False
    waits: bool = False
    words: Sequence[int] = ()
    """A sample of the hashed words of a failed call's redacted input."""
    lines: Sequence[int] = ()
    """A sample of the hashed lines of the result."""
    line_count: int = 0
    check: str | None = None
    """The key of the check that it ran, if that passed or failed."""
    error: str | None = None
    """Of a check that failed: the same for one error, even after edits have moved its lines."""
    writes: bool = False
    """Its input shows that it wrote files, and no failure says otherwise. A build may write too."""
    written: Sequence[int] = ()
    """Hashes of the names of the files that it writes."""
    scripts: Sequence[int] = ()
    """Hashes of the names of the files that it runs."""
    stashes: bool = False
    """It puts work aside or takes it back, which is no change of mind."""
    acts: bool = False
    """It may change what no snapshot shows: a file elsewhere, a ticket, a booking."""
    names: Sequence[int] = ()
    """Hashes of the names of the files and branches in its input."""


class RuleHit(NamedTuple):
    """A finding of the guard, before it is tied to a step."""

    kind: Kind
    severity: Severity
    call: int
    """The call of the run that raised it, from 1. For a message, the call before it, or 0."""
    message: str
    first_call: int = 0
    """Where its evidence starts, or 0 if that is not a call."""


SHELL = "shell"


class Excerpt(NamedTuple):
    """What is kept of a text that may be long or secret."""

    digest: str
    excerpt: str


class Call(NamedTuple):
    session: int
    time: float
    seconds: float
    tool: str
    input: Excerpt
    result: Excerpt
    exit_status: int | None
    step_before: int
    step_after: int
    run: int | None = None
    failed: bool = False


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

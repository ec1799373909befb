"""Tool calls and messages, from their raw form to what the rules see and the journal stores.

`ToolUse` and `Message` are not redacted, and are never stored whole. `CallSummary` and `RuleHit` are saved as JSON
lists, so the order of their fields must not change.
"""

import os
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.model.findings import Kind, Severity

SHELL = "shell"


class ToolUse(NamedTuple):
    """A tool call and its result, as an agent hook, a transcript, the proxy or the Python API reports it."""

    tool: str
    input: object = None
    """Plain JSON. None means unknown, and matches no other call."""
    result: str = ""
    failed: bool | None = None
    """None if the client does not report it."""
    exit_status: int | None = None
    """Set for a shell command that ran to completion."""
    id: str = ""
    cancelled: bool = False
    """The client cancelled it, or the user or a hook refused it."""
    in_background: bool = False
    """It was only started, or was still running when it was reported."""
    result_digest: str | None = None
    """The digest of the whole result, if `result` is truncated."""
    tokens: int | None = None
    """The tokens that the model spent to produce this call."""

    def with_unknown_result(self) -> "ToolUse":
        """Mark the result as one that could not be read, so that it equals no other."""
        return self._replace(result="", result_digest=os.urandom(8).hex())


class Message(NamedTuple):
    """A message from the agent, or a block of its reasoning."""

    text: str
    is_reasoning: bool = False
    time: float | None = None
    """Set for a message of a live run. A saved one has its time in `Run.times`."""


class EventTime(NamedTuple):
    """When the model had produced a message or a call, and when the call ended."""

    made: float
    ended: float
    follows_wait: bool = False
    """Whether the agent was idle before it, as when it waits for background work."""


class Usage(NamedTuple):
    """The token usage of one model reply. The counts do not overlap: `input` excludes cached tokens."""

    id: str
    model: str | None = None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    usd: float | None = None
    """Set if the client reports a price."""
    is_sum: bool = False
    """Whether this is the total of several replies that the client does not report separately."""
    tier: str | None = ""
    """A service with its own price, such as `fast`. None if stored by a version that read no tiers or iterations."""
    iterations: Sequence["Usage"] = ()
    """Each model call that the server made for the reply, such as a compaction. They replace the counts above."""

    @classmethod
    def from_stored(cls, reply_id: str, fields: Sequence[Any]) -> "Usage":
        """Read `usage[1:]` back from JSON."""
        usage = cls(reply_id, *fields)
        if len(fields) < cls._fields.index("tier"):
            return usage._replace(tier=None)
        return usage._replace(iterations=tuple(cls.from_stored(it[0], it[1:]) for it in fields[-1]))

    @property
    def parts(self) -> list["Usage"]:
        """The parts that each have one model and one price."""
        return [it._replace(model=it.model or self.model) for it in self.iterations] or [self]

    @property
    def tokens(self) -> int:
        own = self.input + self.output + self.cache_read + self.cache_write + self.cache_write_1h
        return sum(it.tokens for it in self.iterations) if self.iterations else own


class Run(NamedTuple):
    """Everything that one agent did for one prompt."""

    name: str
    events: Sequence[ToolUse | Message]
    request: str | None = None
    task: str | None = None
    """Runs with the same task are attempts at one job. None means that no other run shares it."""
    conversation: str | None = None
    """Runs with the same conversation follow each other in one context. None means that no other run shares it."""
    client: str | None = None
    is_subagent: bool = False
    success: bool | None = None
    ended_by_itself: bool = True
    tokens: int | None = None
    usage: Sequence[Usage] = ()
    times: Sequence[EventTime] = ()
    """One for each event, or none if the format has no timestamps."""

    @property
    def calls(self) -> list[ToolUse]:
        return [event for event in self.events if isinstance(event, ToolUse)]


class CallSummary(NamedTuple):
    """The parts of a call and its result that the rules need. All but `input_excerpt` are safe to store."""

    tool: str
    key: str | None
    """A digest of the call. None matches no other call."""
    result: str
    """A digest of the result."""
    input_excerpt: str = ""
    """For an edit, only the file names. For a read-only call that succeeded, it is not yet redacted."""
    result_excerpt: str = ""
    """Kept only for a failure or a command that may write. Other results may hold the content of any file."""
    failed: bool = False
    cancelled: bool = False
    waits: bool = False
    words: Sequence[int] = ()
    """A sample of the hashed words of a failed call's redacted input."""
    lines: Sequence[int] = ()
    """A sample of the hashed lines of the result."""
    line_count: int = 0
    check: str | None = None
    """The key of its test command, if that passed or failed."""
    error: str | None = None
    """A fingerprint of a failed test run's error, which stays the same when edits move its lines."""
    writes: bool = False
    """Its input shows that it wrote files, and no failure says otherwise. A build may write too."""
    written: Sequence[int] = ()
    """Hashes of the names of the files that it writes."""
    scripts: Sequence[int] = ()
    """Hashes of the names of the files that it runs."""
    stashes: bool = False
    """It stashes or unstashes work, which does not count as a revert."""
    acts: bool = False
    """It may have effects that no snapshot shows, such as on a file outside the project or a ticket."""
    names: Sequence[int] = ()
    """Hashes of the names of the files and branches in its input."""
    only_reads: bool = False
    """It certainly changes nothing but the agent's own notes."""


class RuleHit(NamedTuple):
    """A finding of the guard, before it is tied to a step."""

    kind: Kind
    severity: Severity
    call: int
    """The number of the call that raised it, from 1. For a message, that of the previous call, or 0."""
    message: str
    first_call: int = 0
    """The number of the first call in its evidence, or 0 if the evidence is not a call."""


class Excerpt(NamedTuple):
    """The stored form of a text that may be long or secret."""

    digest: str
    excerpt: str


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"


class Call(NamedTuple):
    """A row of the journal's calls table. `number`, `client` and `outcome` are set only when it is read back."""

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
    """None for a command of `driftctl run`."""
    failed: bool = False
    number: int = 0
    client: str | None = None
    outcome: Outcome | None = None
    summary: str = ""
    """What to show for a call that has no `input`: a command that only reads, a file or a pattern."""
    writes: bool = True
    """False if it certainly changed no file."""


class CheckRun(NamedTuple):
    """A test or lint run, tied to the step that it started on."""

    step: int
    key: str
    """The same for every run of one command in one directory, however it was wrapped or piped."""
    command: str
    """Redacted and truncated."""
    outcome: Outcome
    reason: str

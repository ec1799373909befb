"""What the guard's rules take in and give out. Each goes to JSON as a list, and comes back as `Type(*fields)`."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.model.kinds import Kind, Severity


class Observation(NamedTuple):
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


class Alarm(NamedTuple):
    """A finding of the guard, before it is tied to a step."""

    kind: Kind
    severity: Severity
    call: int
    """The call of the run that raised it, from 1. For a message, the call before it, or 0."""
    message: str
    first_call: int = 0
    """Where its evidence starts, or 0 if that is not a call."""

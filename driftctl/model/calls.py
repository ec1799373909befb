"""One tool call and its result, as far as they may be stored."""

from typing import NamedTuple

SHELL = "shell"


class Trace(NamedTuple):
    """What is kept of a text that may be long or secret."""

    digest: str
    excerpt: str


class Call(NamedTuple):
    session: int
    time: float
    seconds: float
    tool: str
    input: Trace
    result: Trace
    exit_status: int | None
    step_before: int
    step_after: int
    run: int | None = None
    failed: bool = False

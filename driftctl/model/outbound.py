"""What alerts and export read from the journal."""

from enum import StrEnum
from typing import NamedTuple

from driftctl.model.agent_events import Agent


class Topic(StrEnum):
    """What an alert is about. The values are stored."""

    FINDING = "finding"
    STOP = "stop"
    STEP = "step"


class Subject(NamedTuple):
    topic: Topic
    id: str
    """Of the finding, the run or the step."""

    @property
    def key(self) -> str:
        return f"{self.topic} {self.id}"


class GuardNote(NamedTuple):
    """A finding of the guard, as far as an alert needs it."""

    id: str
    kind: str
    message: str
    step: int
    usd: float | None
    client: str | None
    task: str | None


class RunFacts(NamedTuple):
    number: int
    agent: Agent
    session: int
    started: float
    ended: float
    calls: int
    tokens: int | None
    ending: str | None
    request: str | None
    findings: list[str]
    """Their kinds."""


class CallFacts(NamedTuple):
    number: int
    run: int | None
    """None for a command of `driftctl run`."""
    client: str | None
    session: int
    time: float
    seconds: float
    tool: str
    failed: bool
    exit_status: int | None
    step_before: int
    step_after: int
    check: str | None
    """Its outcome, if it was one."""
    input: str
    result: str

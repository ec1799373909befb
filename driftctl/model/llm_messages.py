"""A request to a model and its reply, as the proxy parses them. Neither is ever stored whole."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from driftctl.model.agent_events import Agent
from driftctl.model.calls import ToolUse, Usage

PROXY = "proxy"
"""The client name of every proxied run."""
_MIN_UNIQUE_ID_LENGTH = 12


class LlmRequest(NamedTuple):
    """The state of the current run, as a request's history shows it."""

    agent: Agent
    prompt: str | None = None
    is_new_prompt: bool = False
    """Whether the model has yet to reply to the prompt."""
    calls: Sequence[ToolUse] = ()
    """All of the run's calls or, for a new prompt, the calls in the previous run's last reply."""
    latest_count: int = 0
    """How many of `calls` the model made in its last reply."""
    reasoning: Sequence[str] = ()
    is_auxiliary: bool = False
    """Whether the client made the request for itself, for example to get a title. It then belongs to no run."""


class Reply(NamedTuple):
    id: str = ""
    usage: Usage | None = None
    text: str = ""
    reasoning: Sequence[str] = ()
    calls: Sequence[ToolUse] = ()
    """The calls that the client must run next. They have no results yet."""
    is_final: bool = False
    """Whether the model ended its turn by itself."""


class HoldReason(NamedTuple):
    """Why a request should wait for the user's decision."""

    task: str
    session: int
    reason: str
    finding: str | None
    is_limit: bool = False
    """A run at its limit continues only if the user approves. A looping run continues unless the user refuses."""
    is_refused: bool = False
    """Whether the request is refused at once, because there is nobody to ask."""
    prompt: int | None = None
    prompt_text: str = ""
    """The prompt's title, redacted."""
    run: int | None = None


class HoldOutcome(StrEnum):
    """The values are stored."""

    APPROVED = "approved"
    DENIED = "denied"
    UNANSWERED = "unanswered"
    DROPPED = "dropped"
    """The client hung up."""

    @property
    def text(self) -> str:
        return {"unanswered": "not answered", "dropped": "dropped before it had an answer"}.get(self, self.value)


class PastHold(NamedTuple):
    id: str
    outcome: HoldOutcome
    time: float
    finding: str
    run: int
    prompt: int | None


def has_unique_id(call: ToolUse) -> bool:
    """Whether the id is unique across replies. Small servers number each reply's calls from `call_0`, or omit ids."""
    return len(call.id) >= _MIN_UNIQUE_ID_LENGTH and "#" not in call.id

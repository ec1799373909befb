"""A request to a model and its reply, as the proxy understands them. Never stored whole."""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.model.agent_events import Agent
from driftctl.model.calls import ToolUse, Usage

PROXY = "proxy"
"""The client of every proxied run."""
_SHORTEST_UNIQUE_ID = 12


class LlmRequest(NamedTuple):
    """What a request's history says of the run that is under way."""

    agent: Agent
    prompt: str | None = None
    is_opening: bool = False
    """The model has not answered the prompt yet."""
    calls: Sequence[ToolUse] = ()
    """All of the run's. If it is opening, the last of the run before."""
    latest: int = 0
    """How many of them the model made in its last reply."""
    reasoning: Sequence[str] = ()
    is_aside: bool = False
    """The client asks for its own ends, such as a title, and this is no part of a run."""


class Reply(NamedTuple):
    id: str = ""
    usage: Usage | None = None
    text: str = ""
    reasoning: Sequence[str] = ()
    calls: Sequence[ToolUse] = ()
    """Those that the client is to make, with no result."""
    is_final: bool = False
    """The model has ended its turn by itself."""


class HoldReason(NamedTuple):
    """Why a request should wait for an answer."""

    task: str
    session: int
    reason: str
    finding: str | None
    is_limit: bool = False
    """A run at its limit goes on only if someone says so. One that loops goes on unless someone says no."""
    is_final: bool = False
    """There is nobody to ask, and the request is refused."""


def has_unique_id(call: ToolUse) -> bool:
    """Small servers number the calls of each reply from `call_0`, or give no ids."""
    return len(call.id) >= _SHORTEST_UNIQUE_ID and "#" not in call.id

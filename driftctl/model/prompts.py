"""What the user asked for, and what the agent spent on it."""

from typing import NamedTuple


class Request(NamedTuple):
    """A user's prompt, and the step that was current when it was given."""

    number: int
    session: int
    step: int
    text: str
    opens_session: bool


class Spend(NamedTuple):
    usd: float | None = None
    tokens: int | None = None

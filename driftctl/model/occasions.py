"""What the journal keeps beside a step. Apart from steps themselves, which hooks seldom need."""

from typing import NamedTuple


class Request(NamedTuple):
    """What the user asked for, and the step that the files were at."""

    number: int
    session: int
    step: int
    text: str
    opens_session: bool


class Spend(NamedTuple):
    usd: float | None = None
    tokens: int | None = None

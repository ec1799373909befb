"""What the lines of any transcript come down to. Each format yields these; whole and live readers consume them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftctl.model.calls import Message, Usage


class Prompt(NamedTuple):
    """Starts a run."""

    text: str | None
    id: str = ""
    """The same in every copy of the conversation."""


class Called(NamedTuple):
    id: str
    tool: str
    input: object
    restated: bool = False
    """It may have been reported already."""


class Answer(NamedTuple):
    id: str
    result: str
    failed: bool | None = None
    exit_status: int | None = None
    cancelled: bool = False
    in_background: bool = False


class Withdrawn(NamedTuple):
    """The call only wrapped others, which are reported themselves."""

    id: str


class Ended(NamedTuple):
    """Holds unless the agent goes on."""

    by_itself: bool


class Speaker(NamedTuple):
    """Whose the next entries are. The main agent has no name."""

    agent: str


class Branched(NamedTuple):
    """The conversation goes on from an earlier point."""

    request: str | None


Entry = Prompt | Called | Answer | Withdrawn | Ended | Speaker | Branched | Message | Usage


def said(text: str, *, is_reasoning: bool = False) -> Iterator[Message]:
    if text.strip():
        yield Message(text, is_reasoning)


def largest(one: Usage, other: Usage) -> Usage:
    """Of two reports of one reply. Clients write a reply down while it streams, and copy it into forks."""
    return Usage(
        one.id,
        one.model or other.model,
        max(one.input, other.input),
        max(one.output, other.output),
        max(one.cache_read, other.cache_read),
        max(one.cache_write, other.cache_write),
        max(one.cache_write_1h, other.cache_write_1h),
        max((usd for usd in (one.usd, other.usd) if usd is not None), default=None),
        one.is_sum,
    )


def once_each(reports: Iterable[Usage]) -> list[Usage]:
    by_id: dict[str, Usage] = {}
    for usage in reports:
        by_id[usage.id] = largest(by_id[usage.id], usage) if usage.id in by_id else usage
    return list(by_id.values())

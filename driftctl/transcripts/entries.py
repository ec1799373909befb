"""The entries that every transcript format is parsed into. `run_builder` and `tail` consume them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftctl.model.calls import Message, ToolUse, Usage
from driftctl.text.json_fields import Record


class Prompt(NamedTuple):
    """A prompt, which starts a run."""

    text: str | None
    id: str = ""
    """The id is the same in every copy of the conversation."""


class Instruction(NamedTuple):
    """Text from the user that starts no run: a slash command's text, a refusal's reason, or a message during a run."""

    text: str
    is_command: bool


class ToolCall(NamedTuple):
    id: str
    tool: str
    input: object
    may_be_duplicate: bool = False
    """Whether an earlier entry may already have reported this call."""

    def with_result(self, result: "ToolResult", tokens: int | None = None) -> ToolUse:
        outcome = result.text, None if result.cancelled else result.failed, result.exit_status
        return ToolUse(self.tool, self.input, *outcome, self.id, result.cancelled, result.in_background, tokens=tokens)


class ToolResult(NamedTuple):
    id: str
    text: str
    failed: bool | None = None
    exit_status: int | None = None
    cancelled: bool = False
    in_background: bool = False


class Wrapper(NamedTuple):
    """Marks a call to be left out, because it only wrapped other calls that have their own entries."""

    id: str


class Stop(NamedTuple):
    """The end of a run. A later message or call in the same run overrides it."""

    by_itself: bool


class Wait(NamedTuple):
    """The agent may have been idle until now. Only `all_entries` yields it."""


class Speaker(NamedTuple):
    """Names the agent that the following entries belong to. The main agent's name is empty."""

    agent: str


class Branch(NamedTuple):
    """The conversation continues from an earlier point, where `request` was the current prompt."""

    request: str | None


class Position(NamedTuple):
    """When and where the following entries happened. An empty field is unchanged. Only `all_entries` yields it."""

    time: str = ""
    folder: str = ""
    session: str = ""
    branch: str = ""
    commit: str = ""


class Details(NamedTuple):
    """What the client logged about a call for its own use, such as a file's text. Only `all_entries` yields it."""

    id: str
    fields: Record


_Conversation = Prompt | Instruction | ToolCall | ToolResult | Wrapper | Stop | Speaker | Branch | Message | Usage
Entry = _Conversation | Position | Details | Wait


def as_messages(text: str, *, is_reasoning: bool = False) -> Iterator[Message]:
    if text.strip():
        yield Message(text, is_reasoning)


def parse_time(timestamp: str) -> float | None:
    from datetime import datetime

    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (ValueError, OverflowError):
        return None


def max_usage(first: Usage, second: Usage) -> Usage:
    """Merge two reports of one reply. Clients record a reply repeatedly while it streams, and copy it into forks."""
    merged = Usage(
        first.id,
        first.model or second.model,
        max(first.input, second.input),
        max(first.output, second.output),
        max(first.cache_read, second.cache_read),
        max(first.cache_write, second.cache_write),
        max(first.cache_write_1h, second.cache_write_1h),
        max((usd for usd in (first.usd, second.usd) if usd is not None), default=None),
        first.is_sum,
    )
    if first.tier is None or second.tier is None:  # It was charged without them, and a copy must add nothing.
        return merged._replace(tier=None)
    iterations = max(first.iterations, second.iterations, key=lambda parts: sum(it.tokens for it in parts))
    return merged._replace(tier=first.tier or second.tier, iterations=iterations)


def dedupe_usage(reports: Iterable[Usage]) -> list[Usage]:
    by_id: dict[str, Usage] = {}
    for usage in reports:
        by_id[usage.id] = max_usage(by_id[usage.id], usage) if usage.id in by_id else usage
    return list(by_id.values())

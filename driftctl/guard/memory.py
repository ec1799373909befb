"""What the rules remember of one run. It is bounded, and goes to and from plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Seen(NamedTuple):
    """A call in the window."""

    number: int
    tool: str
    key: str | None
    result: str
    failed: bool
    polls: bool
    """It waits, or the call before it did."""
    epoch: int
    """How many new states the files had reached once it ended."""
    words: Sequence[int]
    lines: int
    new_lines: float

    def repeats(self, other: "Seen") -> bool:
        return self.key is not None and (self.key, self.result, self.epoch) == (other.key, other.result, other.epoch)


class Repetition(NamedTuple):
    """What a rule found: the calls that repeat, and the fact in words."""

    calls: Sequence[Seen]
    message: str


class Memory:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.calls: int = saved.get("calls", 0)
        self.window = [Seen(*fields) for fields in saved.get("window", ())]
        self.waited: bool = saved.get("waited", False)

        self.files: str = saved.get("files", "")
        """The state that the files are in."""
        self.changed_at: int = saved.get("changed_at", 0)
        self.epoch: int = saved.get("epoch", 0)
        self.states: list[str] = list(saved.get("states", ()))
        self.trail: list[str] = list(saved.get("trail", ()))
        """The latest states in order, without a stash and its return."""
        self.last_write: str | None = saved.get("last_write")
        self.writes: list[str] = list(saved.get("writes", ()))
        """Without snapshots: a hash of each of the latest writes."""
        self.written: list[int] = list(saved.get("written", ()))

        self.repeated: list[str] = list(saved.get("repeated", ()))
        """The keys of the calls that repeat in the open episode."""
        self.repeated_at: int = saved.get("repeated_at", 0)
        """The latest repeat of the open episode, or 0."""
        self.episode: str = saved.get("episode", "")

        self.lines: list[int] = list(saved.get("lines", ()))
        self.standstill_at: int = saved.get("standstill_at", 0)
        self.failures: dict[str, list[Any]] = dict(saved.get("failures", {}))
        """For each check that is failing: its error, the first call with it, and the states that gave it."""
        self.streak: int = saved.get("streak", 0)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"window": [list(it) for it in self.window]}


def remember(known: list[Any], items: Sequence[Any], limit: int) -> list[Any]:
    """The oldest are forgotten first."""
    fresh = dict.fromkeys(items)
    return [*(it for it in known if it not in fresh), *fresh][-limit:]

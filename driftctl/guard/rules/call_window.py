"""What the rules remember of one run. It is bounded, and goes to and from plain JSON.

Which state the files are in after each call: told by a snapshot, or else inferred from the calls.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from driftctl.model.calls import CallSummary
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.tool_input import is_shell


class WindowEntry(NamedTuple):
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

    def repeats(self, other: "WindowEntry") -> bool:
        return self.key is not None and (self.key, self.result, self.epoch) == (other.key, other.result, other.epoch)


class Repetition(NamedTuple):
    """What a rule found: the calls that repeat, and the fact in words."""

    calls: Sequence[WindowEntry]
    message: str


class CallWindow:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.calls: int = saved.get("calls", 0)
        self.window = [WindowEntry(*fields) for fields in saved.get("window", ())]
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


_STATES = 64
_WRITTEN = 200


def follow(memory: CallWindow, call: CallSummary, snapshot: str | None) -> None:
    if snapshot is None:
        _enter(memory, memory.files if call.cancelled else _infer(memory, call), call.stashes)
        return
    is_edit = call.writes and call.written and not call.cancelled and not is_shell(call.tool)
    if is_edit and snapshot == memory.files and call.key != memory.last_write:
        # It changed a file that no snapshot holds: an ignored one, or one outside the project.
        memory.epoch, memory.changed_at = memory.epoch + 1, memory.calls
        memory.repeated_at, memory.trail = 0, []
    memory.last_write = call.key if is_edit else memory.last_write
    _enter(memory, snapshot, call.stashes)


def _infer(memory: CallWindow, call: CallSummary) -> str:
    """A call that writes makes a new state, unless it failed or repeats the write before it."""
    memory.written = remember(memory.written, call.written, _WRITTEN)
    runs_own_script = not call.failed and any(script in memory.written for script in call.scripts)
    if not (call.writes or runs_own_script) or (call.key is not None and call.key == memory.last_write):
        return memory.files
    memory.last_write = call.key
    if call.writes:
        write = digest(call.key or str(memory.calls), call.result)
        memory.writes = [] if call.stashes else [*memory.writes, write][-_STATES:]
    return f"after call {memory.calls}"


def _enter(memory: CallWindow, files: str, stashes: bool) -> None:
    if files == memory.files:
        return
    if files not in memory.states:
        memory.epoch += 1
        memory.repeated_at = 0
    memory.states = remember(memory.states, (memory.files, files), _STATES)
    memory.trail = [files] if stashes else [*(memory.trail or [memory.files]), files][-_STATES:]
    memory.files, memory.changed_at = files, memory.calls
    memory.repeated = []

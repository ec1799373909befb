"""The recent calls of one run and the states that its files went through. It is bounded, and stored as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from driftctl.model.calls import CallSummary
from driftctl.system.struct import Struct, field
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.tool_input import is_shell

_MAX_STATES = 64
_MAX_WRITTEN = 200


class WindowEntry(NamedTuple):
    number: int
    tool: str
    key: str | None
    result: str
    failed: bool
    polls: bool
    """Whether this call or the one before it waits, as `sleep` does."""
    epoch: int
    """How many new states the files had reached when the call ended."""
    words: Sequence[int]
    lines: int
    new_lines: float

    def repeats(self, other: "WindowEntry") -> bool:
        return self.key is not None and (self.key, self.result, self.epoch) == (other.key, other.result, other.epoch)


class Repetition(NamedTuple):
    """The calls that a rule found to repeat, and its message about them."""

    calls: Sequence[WindowEntry]
    message: str


class CallWindow(Struct):
    """The field names are stored."""

    calls: int = 0
    entries: list[WindowEntry] = field(default_factory=list)
    waited: bool = False
    sees_files: bool = True
    """False for an agent whose calls say nothing about files. Messages then do not mention files either."""

    files: str = ""
    """The current state of the files."""
    changed_at: int = 0
    epoch: int = 0
    states: list[str] = field(default_factory=list)
    trail: list[str] = field(default_factory=list)
    """The latest states in order, leaving out a stash and its pop."""
    last_write: str | None = None
    writes: list[str] = field(default_factory=list)
    """A hash of each recent write. Only used where there are no snapshots."""
    written: list[int] = field(default_factory=list)

    repeated: list[str] = field(default_factory=list)
    """The keys of the calls that repeat in the current loop."""
    repeated_at: int = 0
    """The number of the latest call of the current loop, or 0 if there is no loop."""
    episode: str = ""
    """The message with which the loop was first reported."""

    lines: list[int] = field(default_factory=list)
    standstill_at: int = 0
    failures: dict[str, list[Any]] = field(default_factory=dict)
    """For each failing check: its error, the first call that gave it, and the file states that gave it."""
    streak: int = 0

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "CallWindow":
        fields = dict(saved)
        return cls(entries=[WindowEntry(*entry) for entry in fields.pop("window", ())], **fields)

    def to_json(self) -> dict[str, Any]:
        fields = dict(vars(self))
        return {"window": fields.pop("entries"), **fields}


def append_bounded(known: list[Any], items: Sequence[Any], limit: int) -> list[Any]:
    """Move or add the items to the end, and drop the oldest beyond the limit."""
    fresh = dict.fromkeys(items)
    return [*(it for it in known if it not in fresh), *fresh][-limit:]


def track_files(window: CallWindow, call: CallSummary, snapshot: str | None) -> None:
    """Update the state of the files after a call. Without a snapshot, infer it from the call."""
    if snapshot is None:
        _enter_state(window, window.files if call.cancelled else _infer_state(window, call), call.stashes)
        return
    is_edit = call.writes and call.written and not call.cancelled and not is_shell(call.tool)
    if is_edit and snapshot == window.files and call.key != window.last_write:
        # It changed a file that no snapshot holds: an ignored one, or one outside the project.
        window.epoch, window.changed_at = window.epoch + 1, window.calls
        window.repeated_at, window.trail = 0, []
    window.last_write = call.key if is_edit else window.last_write
    _enter_state(window, snapshot, call.stashes)


def _infer_state(window: CallWindow, call: CallSummary) -> str:
    """A call that writes makes a new state, unless it failed or repeats the write before it."""
    window.written = append_bounded(window.written, call.written, _MAX_WRITTEN)
    runs_own_script = not call.failed and any(script in window.written for script in call.scripts)
    if not (call.writes or runs_own_script) or (call.key is not None and call.key == window.last_write):
        return window.files
    window.last_write = call.key
    if call.writes:
        write = digest(call.key or str(window.calls), call.result)
        window.writes = [] if call.stashes else [*window.writes, write][-_MAX_STATES:]
    return f"after call {window.calls}"


def _enter_state(window: CallWindow, files: str, stashes: bool) -> None:
    if files == window.files:
        return
    if files not in window.states:
        window.epoch += 1
        window.repeated_at = 0
    window.states = append_bounded(window.states, (window.files, files), _MAX_STATES)
    window.trail = [files] if stashes else [*(window.trail or [window.files]), files][-_MAX_STATES:]
    window.files, window.changed_at = files, window.calls
    window.repeated = []

"""Which state the files are in after each call: told by a snapshot, or else inferred from the calls."""

from driftctl.guard.memory import Memory, remember
from driftctl.guard.output import digest
from driftctl.model.alarms import Observation

_STATES = 64
_WRITTEN = 200


def infer(memory: Memory, call: Observation) -> str:
    """A call that writes makes a new state, unless it failed or repeats the write before it."""
    memory.written = remember(memory.written, call.written, _WRITTEN)
    writes = call.writes or any(script in memory.written for script in call.scripts)
    if not writes or call.failed or (call.key is not None and call.key == memory.last_write):
        return memory.files
    memory.last_write = call.key
    # A sum, so that a replacement and its opposite lead back to the state before them.
    shift = int(digest(str(memory.calls))[:12], 16) if call.shift is None else call.shift
    return str((int(memory.files) if memory.files.lstrip("-").isdecimal() else 0) + shift or "")


def enter(memory: Memory, files: str, *, stashes: bool = False) -> None:
    if files == memory.files:
        return
    if files not in memory.states:
        memory.epoch += 1
        memory.repeated_at = 0
    memory.states = remember(memory.states, (memory.files, files), _STATES)
    memory.trail = [files] if stashes else [*(memory.trail or [memory.files]), files][-_STATES:]
    memory.files, memory.changed_at = files, memory.calls
    memory.repeated = []

"""Which state the files are in after each call: told by a snapshot, or else inferred from the calls."""

from driftctl.guard.memory import Memory, remember
from driftctl.guard.output import digest
from driftctl.model.alarms import Observation

_STATES = 64
_WRITTEN = 200


def infer(memory: Memory, call: Observation) -> str:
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

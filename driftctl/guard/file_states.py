"""Which state the files are in after each call: told by a snapshot, or else inferred from the calls."""

from driftctl.guard.memory import Memory, remember
from driftctl.guard.output import digest
from driftctl.guard.tools import is_shell
from driftctl.model.alarms import Observation

_STATES = 64
_WRITTEN = 200


def follow(memory: Memory, call: Observation, snapshot: str | None) -> None:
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


def _infer(memory: Memory, call: Observation) -> str:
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


def _enter(memory: Memory, files: str, stashes: bool) -> None:
    if files == memory.files:
        return
    if files not in memory.states:
        memory.epoch += 1
        memory.repeated_at = 0
    memory.states = remember(memory.states, (memory.files, files), _STATES)
    memory.trail = [files] if stashes else [*(memory.trail or [memory.files]), files][-_STATES:]
    memory.files, memory.changed_at = files, memory.calls
    memory.repeated = []

"""Takes the first snapshot of a repository that no `hooks install` has seen, in a process of its own.

In a large one it takes longer than a client waits for a hook. Each hook would be killed, and the next would start over.
"""

import fcntl
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import fail_open
from driftctl.model.agent_events import ALLOW, SIGNATURE, Agent, Event, EventType, Verdict
from driftctl.storage import error_log, guard_state, layout
from driftctl.storage.location import Location, locate
from driftctl.system.errors import Busy

_WAIT = 20.0
"""Seconds from its start for which hooks wait. After that they let the agent go on."""
_NOTICE = f"{SIGNATURE}The first snapshot of this repository is still running. Recording starts when it is done."


def wait_for_first_snapshot(location: Location) -> Verdict | None:
    """Start it if it is needed. Return the verdict while it runs, and None once the guard can take the event."""
    if layout.has_steps(location.store) or guard_state.is_paused(location) or error_log.is_refused(location.root):
        return None
    from driftctl.system.spawn import spawn_self

    lock = layout.first_snapshot_lock(location.root)
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("ab") as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # The child inherits the lock.
        os.utime(lock)
        spawn_self([str(location.root)], module=__name__, detached=True, pass_fds=[file.fileno()])
    left = min(_WAIT, lock.stat().st_mtime + _WAIT - time.time())
    try:
        with layout.locked(lock.parent, left, lock.name):
            return None
    except Busy:
        return Verdict(notice=_NOTICE) if left > 0 else ALLOW


def _take(context: EventContext) -> None:
    from driftctl.record.snapshot import SnapshotOptions, capture

    with context.project.locked():
        capture(context.project, SnapshotOptions(is_setup=True))


if __name__ == "__main__":
    fail_open(locate(Path(sys.argv[1])), Event(EventType.SESSION_START, Agent("", "")), _take)

"""Starting the background processes that send alerts and export."""

import time
from contextlib import suppress

from driftctl.storage import layout
from driftctl.storage.location import Location
from driftctl.system.errors import Busy
from driftctl.system.file_stamps import stat_or_none

EXPORT_WANTED, EXPORTER_LOCK = "export.wanted", "exporter.lock"
ENQUEUE_TIMEOUT = 1.0
"""Seconds that an agent may wait for a busy journal. The next agent hook queues whatever this one missed."""
STARTUP_TIMEOUT = 30.0
"""Seconds after which a sender that has not begun its work is presumed dead."""


def start_sender(location: Location, command: str) -> None:
    from driftctl.system.spawn import spawn_self  # Most agent hooks start no process.

    spawn_self([command, "--courier", *location.explicit_options], detached=True)


def request_export(location: Location) -> None:
    """Create the marker that asks for an export, and start a sender if none is running. It removes the marker."""
    if not (location.store / layout.JOURNAL).exists():
        return
    marker = location.store / EXPORT_WANTED
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        status = stat_or_none(marker)
        if not status or abs(time.time() - status.st_mtime) < STARTUP_TIMEOUT:
            return
        marker.touch()
    with suppress(Busy):
        with layout.locked(location.store, 0, EXPORTER_LOCK):
            pass  # A running sender would hold this lock.
        start_sender(location, "export")

"""Starting the processes that send."""

import os
import time

from driftctl.storage import layout
from driftctl.storage.location import Location
from driftctl.system.errors import Busy

EXPORT_WANTED, EXPORTER_LOCK = "export.wanted", "exporter.lock"
ENQUEUE_TIMEOUT = 1.0
"""Seconds that an agent may wait for a busy journal. What is missed now is queued by the next hook."""
STARTED_WITHIN = 30.0
"""Seconds. A courier that has not taken up its work by then is dead."""


def start(location: Location, command: str) -> None:
    from driftctl.system.spawn import spawn_self

    spawn_self([command, "--courier", *location.explicit_options], detached=True)


def ask_for_export(location: Location) -> None:
    """One courier serves all the hooks of a stretch of work. It takes this file away before each round."""
    if not (location.store / layout.JOURNAL).exists():
        return
    wanted = location.store / EXPORT_WANTED
    try:
        wanted.touch(exist_ok=False)
    except FileExistsError:
        if _age(wanted) < STARTED_WITHIN:
            return
        wanted.touch()
    try:
        with layout.locked(location.store, 0, EXPORTER_LOCK):
            pass
    except Busy:
        return
    start(location, "export")


def _age(file: os.PathLike[str]) -> float:
    try:
        return abs(time.time() - os.stat(file).st_mtime)
    except FileNotFoundError:
        return 0.0

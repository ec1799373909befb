"""Starting the processes that send."""

import os
import sys
import time
from typing import TYPE_CHECKING

from driftctl.storage import layout
from driftctl.storage.location import Location
from driftctl.system.errors import Busy

if TYPE_CHECKING:
    from subprocess import Popen

EXPORT_WANTED, EXPORTER_LOCK = "export.wanted", "exporter.lock"
STARTED_WITHIN = 30.0
"""Seconds. A courier that has not taken up its work by then is dead."""
_started: list["Popen[bytes]"] = []


def start(location: Location, command: str) -> None:
    """It has a session of its own, and none of the caller's pipes: a client waits for the end of each."""
    import subprocess

    _started[:] = [it for it in _started if it.poll() is None]  # A daemon or a proxy would gather zombies.
    where = ("--repo", str(location.root), "--store", str(location.store))
    words = [sys.executable, "-P", *(["-E"] if sys.flags.ignore_environment else []), "-m", "driftctl"]
    quiet = subprocess.DEVNULL
    _started.append(
        subprocess.Popen(
            [*words, command, "--courier", *where], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
    )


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

"""Telling a newly created file from one that was on disk already, but ignored, secret or outside the project."""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from driftctl.model.steps import Change, Skip
from driftctl.project.project import Project
from driftctl.storage.index.steps import files_among
from driftctl.system.birth_time import birth_time_ns
from driftctl.system.file_stamps import stat_or_none
from driftctl.worktree.git.layout import on_disk

_MARKER = "scan.time"
"""Its mtime is when the last successful snapshot began, whether or not that recorded a step."""
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME
"""Linux stamps files with CLOCK_REALTIME_COARSE, which lags by up to a tick, and which Python has no name for."""


def file_clock() -> int:
    return time.clock_gettime_ns(_FILE_CLOCK)


def save_scan_time(project: Project, started: int) -> None:
    with suppress(OSError), open(project.location.store / _MARKER, "ab") as marker:
        os.utime(marker.fileno(), ns=(started, started))


def last_scan_time(project: Project) -> int:
    marker = stat_or_none(project.location.store / _MARKER)
    recorded = int(project.step(project.last_step()).time * 1e9)  # With `snapshot --at`, it may be in the future.
    return max(marker.st_mtime_ns if marker else 0, recorded if recorded <= time.time_ns() else 0)


def files_that_existed(
    project: Project, changes: Sequence[Change], skipped: Mapping[str, Skip], since: int | None = None
) -> list[str]:
    """Return the changed paths whose file is older than the last snapshot, and is not in the last step by any name."""
    since = since or last_scan_time(project)
    old: dict[Change, int] = {}
    for change in changes:
        path = on_disk(project.root, change.path)
        status = stat_or_none(path, follow_symlinks=False) if change.after and change.path not in skipped else None
        # A stored path gets such a file only by a move, which keeps the mtime.
        may_be_old = status and (not change.before or (change.alters_content and status.st_mtime_ns < since))
        if (
            status
            and may_be_old
            and (birth_time_ns(path, status) or min(status.st_mtime_ns, status.st_ctime_ns)) < since
        ):
            old[change] = status.st_ino
    if not old:
        return []
    entries, stamps = files_among(project.index.db, {it.path for it in changes if it.before} - skipped.keys())
    inodes = {stamp.rpartition(" ")[2] for stamp in stamps.values()}
    unstamped = {path: entry.blob for path, entry in entries.items() if not stamps.get(path)}
    blobs = set(unstamped.values())
    return [
        it.path
        for it, inode in old.items()
        if str(inode) not in inodes and it.path not in unstamped and it.after and it.after.blob not in blobs
    ]

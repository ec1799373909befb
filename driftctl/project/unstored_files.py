"""Telling a newly created file from one that was on disk already, but ignored, secret or outside the project."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from driftctl.model.steps import Change, Skip
from driftctl.project.project import Project
from driftctl.storage.index.steps import files_among
from driftctl.system.birth_time import birth_time_ns
from driftctl.system.file_stamps import stat_or_none
from driftctl.worktree.git.layout import on_disk

_MARKER = "scan.time"
"""Its mtime is when the last snapshot began. The kernel sets it, from the same clock as the times of other files."""


def last_scan_time(project: Project) -> int:
    if status := stat_or_none(project.location.store / _MARKER):
        return status.st_mtime_ns
    return int(project.step(last).time * 1e9) if (last := project.index.steps.last()) else 0


@contextmanager
def timed_scan(project: Project) -> Iterator[int]:
    """Enclose a snapshot, and yield the time of the previous one. If it fails, that time stays the latest."""
    marker, previous = project.location.store / _MARKER, last_scan_time(project)
    with suppress(OSError):
        marker.touch()
    try:
        yield previous
    except BaseException:
        with suppress(OSError):
            os.utime(marker, ns=(previous, previous))
        raise


def files_that_existed(
    project: Project, changes: Sequence[Change], skipped: Mapping[str, Skip], since: int
) -> list[str]:
    """Return the changed paths whose file is older than `since`, and is not in the last step under any name."""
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

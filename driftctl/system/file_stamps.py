"""Detecting from `stat` whether a file has changed."""

import os
from operator import attrgetter

STAMP_FIELDS = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino", "st_mode")


def stat_or_none(path: str | os.PathLike[str], *, follow_symlinks: bool = True) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)
    except (OSError, ValueError):
        return None


def file_stamp(status: os.stat_result) -> int:
    """Return a number that changes when the file does. It is never -1."""
    return hash(STAMP_FIELDS(status))


def path_stamp(path: str | os.PathLike[str]) -> int | None:
    """Return the stamp of the file at a path, or None if there is none."""
    return file_stamp(status) if (status := stat_or_none(path)) else None

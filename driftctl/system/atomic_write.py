"""Writing files so that a crash leaves the old content or the new."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SYNC_THREADS = 6
_MAX_SINGLE_SYNCS = 200
"""Past this many files, syncing the whole file system is quicker than syncing each."""


def write_atomic(
    path: Path, content: bytes, *, mode: int | None = None, durable: bool = True, temporary_name: str | None = None
) -> None:
    """Write a temporary file beside the path, and rename it into place.

    Without `mode`, an existing file keeps its permissions. `durable=False` does not wait for the disk.
    """
    # git ignores names that end in .lock, so a leftover beside a ref is not taken for a branch.
    temporary = path.with_name(temporary_name or f"{path.name}.{os.getpid()}.lock")
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), mode or path.stat().st_mode & 0o777)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        sync(path.parent)


def sync_files(paths: Collection[str], within: Path) -> None:
    """Make new files durable, along with their names."""
    if len(paths) > _MAX_SINGLE_SYNCS:
        _sync_file_system(within)
    elif paths:
        # A file system can commit concurrent syncs in one journal write.
        list(_threads(os.getpid()).map(sync, [*paths, *{os.path.dirname(path) for path in paths}, str(within)]))


@cache
def _threads(pid: int) -> "Executor":
    """Return a pool that a daemon keeps between steps. A forked process needs one of its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_SYNC_THREADS)


def sync(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_file_system(folder: Path) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    import ctypes

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)

"""Writing files so that a crash leaves the old content or the new."""

import errno
import fcntl
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache, partial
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
    temporary = path.with_name(temporary_name) if temporary_name else _temporary_beside(path)
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), mode or path.stat().st_mode & 0o777)
            file.write(content)
            if durable:
                file.flush()
                _sync_descriptor(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        sync(path.parent)


def write_after(paths: Collection[str], within: Path, path: Path, content: bytes) -> None:
    """Do `sync_files` and then `write_atomic`. The new content is synced with the files, which saves one wait."""
    temporary = _temporary_beside(path)
    try:
        temporary.write_bytes(content)
        sync_files([*paths, str(temporary)], within)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync(path.parent)


def _temporary_beside(path: Path) -> Path:
    """git ignores names that end in .lock, so a leftover beside a ref is not taken for a branch."""
    return path.with_name(f"{path.name}.{os.getpid()}.lock")


def sync_files(paths: Collection[str], within: Path) -> None:
    """Make new files durable, along with their names."""
    if len(paths) > _MAX_SINGLE_SYNCS and sys.platform == "linux":
        _sync_file_system(within)
    elif paths:
        # A file system can commit concurrent syncs in one journal write.
        names = [*paths, *{os.path.dirname(path) for path in paths}, str(within)]
        list(_threads(os.getpid()).map(partial(sync, flush_drive=False), names))
        if sys.platform == "darwin":  # One flush of the drive's cache covers them all.
            sync(within)


@cache
def _threads(pid: int) -> "Executor":
    """Return a pool that a daemon keeps between steps. A forked process needs one of its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_SYNC_THREADS, "driftctl-sync")


def sync(path: str | Path, *, flush_drive: bool = True) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        (_sync_descriptor if flush_drive else os.fsync)(descriptor)
    finally:
        os.close(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache. Some file systems there offer nothing stronger."""
    if command := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, command)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def _sync_file_system(folder: Path) -> None:
    import ctypes

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)

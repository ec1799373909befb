"""Writing files so that a crash leaves the old content or the new."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from driftctl.system.meanwhile import Meanwhile

_AT_ONCE = 6
_ONE_BY_ONE = 200
"""Past this many files, syncing the whole file system is quicker than syncing each."""


def write_atomic(path: Path, content: bytes) -> None:
    # git passes over names that end in .lock, so a leftover beside a ref is not taken for a branch.
    temporary = path.with_name(f"{path.name}.{os.getpid()}.lock")
    try:
        with temporary.open("wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    sync(path.parent)


def sync_files(paths: Collection[str], within: Path) -> None:
    """Make new files durable, along with their names."""
    if len(paths) > _ONE_BY_ONE:
        _sync_file_system(within)
    elif paths:
        # A file system commits together what it is asked for together.
        names = [*paths, *{os.path.dirname(path) for path in paths}, str(within)]
        for syncing in [Meanwhile(partial(_sync_each, names[n::_AT_ONCE])) for n in range(min(len(names), _AT_ONCE))]:
            syncing.result()


def _sync_each(paths: Collection[str]) -> None:
    for path in paths:
        sync(path)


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

"""The temporary files of packs that are being written. A writer locks its files, so unlocked ones are abandoned."""

import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

PACK, INDEX = "tmp_pack_", "tmp_idx_"


def create(folder: Path, prefix: str) -> tuple[BinaryIO, Path]:
    """Return a new file and its path. It is in use until it is closed, even under another name."""
    while True:
        descriptor, name = tempfile.mkstemp(prefix=prefix, dir=folder)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.path.exists(name):  # Until it was locked, it looked abandoned.
            return open(descriptor, "w+b", buffering=1 << 20), Path(name)
        os.close(descriptor)


def is_in_use(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def abandoned(folder: Path) -> list[Path]:
    return [it for prefix in (PACK, INDEX) for it in folder.glob(f"{prefix}*") if not is_in_use(it)]


def delete_abandoned(folder: Path) -> None:
    for path in abandoned(folder):
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # A writer that has just made it must find it gone.
            path.unlink()

"""The temporary files of packs that are being written. A writer locks its file, so an unlocked one is abandoned."""

import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_PACK, _INDEX = "tmp_pack_", "tmp_idx_"


def create(folder: Path) -> tuple[int, Path, Path]:
    """Return the open descriptor and the path of a new temporary pack, and the path for its index."""
    delete_abandoned(folder)
    while True:
        descriptor, name = tempfile.mkstemp(prefix=_PACK, dir=folder)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.path.exists(name):  # Until it was locked, it looked abandoned.
            return descriptor, Path(name), folder / Path(name).name.replace(_PACK, _INDEX, 1)
        os.close(descriptor)


def is_in_use(file: Path) -> bool:
    if not file.name.startswith((_PACK, _INDEX)):
        return False
    try:
        with file.with_name(file.name.replace(_INDEX, _PACK, 1)).open("rb") as pack:
            fcntl.flock(pack, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def abandoned(folder: Path) -> list[Path]:
    return [it for prefix in (_INDEX, _PACK) for it in folder.glob(f"{prefix}*") if not is_in_use(it)]


def delete_abandoned(folder: Path) -> None:
    """Hold the store's lock. A writer needs it to install its pack, and one of an older release holds no other."""
    for file in abandoned(folder):
        with suppress(OSError):
            file.unlink()

"""Recognizing a folder after it is renamed or moved within its file system."""

import os
import struct
import sys
from typing import NamedTuple

_AT_FDCWD, _STATX_BTIME, _STATX_SIZE = -100, 0x800, 256
_MASK_AND_BTIME = struct.Struct("=I76xqI")


class FolderId(NamedTuple):
    device: int
    inode: int
    born: float | None
    """Tells a folder from a later one that reuses its inode. Not every file system records it."""


def folder_id(folder: os.PathLike[str]) -> FolderId:
    status = os.stat(folder)
    born = _linux_birth_time(folder) if sys.platform == "linux" else getattr(status, "st_birthtime", None)
    return FolderId(status.st_dev, status.st_ino, born if born and born > 0 else None)


def _linux_birth_time(folder: os.PathLike[str]) -> float | None:
    import ctypes  # Python has no statx.

    statx, result = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(_STATX_SIZE)
    if not statx or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result):
        return None
    mask, seconds, nanoseconds = _MASK_AND_BTIME.unpack_from(result)
    return seconds + nanoseconds / 1e9 if mask & _STATX_BTIME else None

"""When a file was created. Unlike the other times in `stat`, that survives both a rename and an edit."""

import os
import struct
import sys
from functools import cache
from typing import Any

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, _STATX_SIZE = -100, 0x100, 0x800, 256
_MASK_AND_BTIME = "=I76xqI"


def birth_time_ns(path: os.PathLike[str], status: os.stat_result) -> int | None:
    """Return when the inode was created, or None if the file system does not record that."""
    if sys.platform != "linux":
        return max(0, int(getattr(status, "st_birthtime", 0) * 1e9)) or None
    import ctypes  # Python has no statx.

    statx, result = _statx(), ctypes.create_string_buffer(_STATX_SIZE)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result):
        return None
    mask, seconds, nanoseconds = struct.unpack_from(_MASK_AND_BTIME, result)
    return seconds * 10**9 + nanoseconds if mask & _STATX_BTIME and seconds > 0 else None


@cache
def _statx() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)

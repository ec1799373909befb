"""When a file was created. Unlike the other times in `stat`, that survives both a rename and an edit."""

import os
import sys
from functools import cache
from typing import Any

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX_SIZE, _BTIME_OFFSET = 256, 80


def birth_time_ns(path: bytes, status: os.stat_result) -> int:
    """Return when the file's inode was created. If the file system does not say, return its oldest other time."""
    if seconds := getattr(status, "st_birthtime", 0):
        return int(seconds * 1e9)
    if sys.platform == "linux":  # Python has no statx.
        import ctypes
        import struct

        result, statx = ctypes.create_string_buffer(_STATX_SIZE), getattr(_libc(), "statx", None)
        is_known = statx and not statx(_AT_FDCWD, path, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result)
        if is_known and struct.unpack_from("I", result)[0] & _STATX_BTIME:
            seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
            return int(seconds * 10**9 + nanoseconds)
    return min(status.st_mtime_ns, status.st_ctime_ns)


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)

"""Pipes between processes that work at the same time."""

import fcntl
import sys
from contextlib import suppress
from typing import IO


def enlarge_pipe(pipe: IO[bytes]) -> None:
    """Let the writer get further ahead of the reader, where the system allows it. The default is 64 KiB."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)

"""The daemon's second process, which runs the commands that only read, so that none of them can delay a hook.

It opens the store afresh for each command. It can exit at any moment, and its client then runs the command itself.
"""

import os
import resource
import select
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import driftctl
from driftctl.daemon import pidfile, protocol
from driftctl.daemon.client_environment import as_client
from driftctl.daemon.listener import Listener
from driftctl.storage.database import limit_cache_memory
from driftctl.system.file_stamps import path_stamp
from driftctl.system.spawn import spawn_self

_MAX_GROWTH = 20_000_000
"""The bytes of memory that commands may add before the process is replaced. At twice as many, it exits at once."""
_MAX_PAGE_CACHE = 3_000_000
_TICK, _START_TIMEOUT = 1.0, 10.0


class RunInClient(BaseException):
    """Leaves the command to the client. Like an interrupt, it is not caught by `except Exception`."""


class ReaderProcess:
    """The daemon's handle on its reader."""

    def __init__(self, daemon_address: str, store_dir: Path) -> None:
        self._address = protocol.reader_address(daemon_address)
        self._store_dir = store_dir
        self._child: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0

    def ensure_running(self) -> None:
        """Start a reader, unless there is one, or the last one ended with an error that the next would repeat."""
        if self._child and ((status := self._child.poll()) is None or status > 0):
            return
        self.close()
        self._started_at = time.monotonic()
        arguments = [self._address, str(self._store_dir)]
        with suppress(OSError):
            self._child = spawn_self(arguments, module="driftctl.cli.reader", stdin=subprocess.PIPE)

    @property
    def is_starting(self) -> bool:
        is_new = time.monotonic() - self._started_at < _START_TIMEOUT
        return bool(is_new and self._child and self._child.poll() is None and not os.path.exists(self._address))

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child.communicate()
            self._child = None
        if not pidfile.read_owner(self._address):
            pidfile.remove_files(self._address)


def serve_reads(address: str, store_dir: Path, run_command: Callable[[list[str]], int]) -> None:
    """Serve until the daemon closes stdin, driftctl is upgraded, or the process has grown too large."""
    limit_cache_memory(_MAX_PAGE_CACHE)
    installation, max_memory = path_stamp(driftctl.__file__), _resident_bytes() + _MAX_GROWTH

    def exit_if_unwanted(*, is_client_gone: bool) -> None:
        if is_client_gone or _resident_bytes() > max_memory + _MAX_GROWTH:
            os._exit(0)

    with closing(Listener(address, store_dir, on_heartbeat=exit_if_unwanted)) as listener:
        listener.open()
        while listener.owns_address() and _resident_bytes() <= max_memory:
            ready, _, _ = select.select([listener.socket, sys.stdin], [], [], 0 if listener.waiting else _TICK)
            if sys.stdin in ready or installation != path_stamp(driftctl.__file__):
                return
            with listener.busy():
                if request := listener.next_request():
                    listener.send_reply(_reply_to(request, run_command))


def _reply_to(request: Mapping[str, Any], run_command: Callable[[list[str]], int]) -> dict[str, Any]:
    if request.get("build") != protocol.BUILD or request["encodings"][0] != sys.getfilesystemencoding():
        return {}
    if not protocol.is_read(request["arguments"]):
        return {}
    try:
        with as_client(request) as output:
            status = run_command(request["arguments"])
    except (RunInClient, Exception):  # The client meets the same error, and reports it.
        return {}
    return {"status": status, "output": output}


def _resident_bytes() -> int:
    if sys.platform == "linux":  # There, the peak in `getrusage` is inherited from the daemon.
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

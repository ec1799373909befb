"""The daemon's socket. It serves one request at a time, and sends heartbeats to the clients that wait."""

import os
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from driftctl.daemon import pidfile, protocol
from driftctl.daemon.launch import PIDFILE_VARIABLE
from driftctl.system.errors import DriftError

_TAKEOVER_TIMEOUT = 3.0
"""Seconds to wait for a previous daemon to exit."""
_MAX_BUSY_SECONDS = 600.0
"""Heartbeats stop after this long, so that a client kills a stuck daemon."""


class Listener:
    def __init__(self, address: str, store_dir: Path, on_heartbeat: Callable[..., None] | None = None) -> None:
        """`on_heartbeat` is called from another thread during a request, with the keyword `is_client_gone`."""
        self._on_heartbeat = on_heartbeat
        self.address = address
        self._pidfile = _acquire_pidfile(address)
        pidfile.write_pidfile(self._pidfile, os.getpid(), str(store_dir))
        self.socket = socket.socket(socket.AF_UNIX)
        self.waiting: deque[socket.socket] = deque()
        self._current: socket.socket | None = None
        self._lock = threading.Lock()
        self._busy = threading.Event()
        self._busy_since = 0.0

    def open(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.address)
        protocol.connect_or_bind(self.socket, self.address, bind=True)
        os.chmod(self.address, 0o600)
        self.socket.listen(64)
        self.socket.setblocking(False)
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def owns_address(self) -> bool:
        return pidfile.is_pidfile(self._pidfile, self.address)

    def close(self) -> None:
        """Close the socket. The pid file stays locked until the process exits, which `daemon stop` waits for."""
        with self._lock:
            if self.owns_address():
                pidfile.remove_files(self.address)
            for connection in (self.socket, *self.waiting):
                connection.close()

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._busy_since = time.monotonic()
        self._busy.set()
        try:
            yield
        finally:
            self._busy.clear()

    def next_request(self) -> dict[str, Any] | None:
        """Return a request, which needs a `send_reply`, or None if no client waits or it has disconnected."""
        with self._lock:
            self._accept()
            if not self.waiting:
                return None
            connection = self._current = self.waiting.popleft()
        with suppress(OSError, ValueError, EOFError, TypeError):
            request = protocol.receive(connection)
            if isinstance(request, dict) and not select.select([connection], [], [], 0)[0]:
                return request
        self.send_reply({})
        return None

    def send_reply(self, reply: dict[str, Any]) -> None:
        with self._lock:
            connection, self._current = self._current, None
        assert connection
        with connection, suppress(OSError):
            connection.sendall(protocol.REPLY + protocol.pack(reply))

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection = self.socket.accept()[0]
                connection.settimeout(4 * protocol.HEARTBEAT_INTERVAL)
                self.waiting.append(connection)

    def _send_heartbeats(self) -> None:
        while self._busy.wait():
            time.sleep(protocol.HEARTBEAT_INTERVAL)
            with self._lock:
                if self._busy.is_set() and time.monotonic() - self._busy_since < _MAX_BUSY_SECONDS:
                    self._accept()
                    for connection in filter(None, (self._current, *self.waiting)):
                        with suppress(OSError):
                            connection.send(protocol.WORKING if connection is self._current else protocol.QUEUED)
                if self._on_heartbeat and self._current:
                    self._on_heartbeat(is_client_gone=_is_closed(self._current))


def _is_closed(connection: socket.socket) -> bool:
    with suppress(OSError):
        return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(1, socket.MSG_PEEK)
    return True


def _acquire_pidfile(address: str) -> int:
    inherited = os.environ.pop(PIDFILE_VARIABLE, "")
    if inherited.isdecimal() and pidfile.is_pidfile(int(inherited), address):
        os.set_inheritable(int(inherited), False)
        return int(inherited)
    deadline = time.monotonic() + _TAKEOVER_TIMEOUT
    while (descriptor := pidfile.lock_pidfile(address)) is None:
        if time.monotonic() > deadline:
            raise DriftError("This project already has a daemon. `driftctl daemon stop` ends it.")
        time.sleep(0.05)
    return descriptor

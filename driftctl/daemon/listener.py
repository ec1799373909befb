"""The daemon's socket: one daemon to an address, one request at a time, and a sign of life for all who wait."""

import os
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from driftctl.daemon import pidfile, protocol
from driftctl.daemon.launch import PIDFILE_VARIABLE
from driftctl.system.errors import DriftError

_HANDOVER = 3.0
"""Seconds for which a daemon that is leaving is waited for."""
_LONGEST_WORK = 600.0
"""After this the signs of life stop, so that a client ends a daemon that is stuck."""


class Listener:
    def __init__(self, address: str, store: Path) -> None:
        self.address = address
        self._card = _take_card(address)
        pidfile.write_pidfile(self._card, os.getpid(), str(store))
        self._listener = socket.socket(socket.AF_UNIX)
        self._waiting: deque[socket.socket] = deque()
        self._current: socket.socket | None = None
        self._guard = threading.Lock()
        self._busy = threading.Event()
        self._busy_since = 0.0

    def open(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.address)
        protocol.connect_or_bind(self._listener, self.address, bind=True)
        os.chmod(self.address, 0o600)
        self._listener.listen(64)
        self._listener.setblocking(False)
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def fileno(self) -> int:
        return self._listener.fileno()

    @property
    def has_callers(self) -> bool:
        return bool(self._waiting)

    def is_ours(self) -> bool:
        return pidfile.is_card(self._card, self.address)

    def close(self) -> None:
        """The card stays locked until the process ends, which is what `daemon stop` waits for."""
        with self._guard:
            if self.is_ours():
                pidfile.forget(self.address)
            for connection in (self._listener, *self._waiting):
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
        """None if nobody is there, or the caller has given up. Each request must be answered."""
        with self._guard:
            self._accept()
            if not self._waiting:
                return None
            connection = self._current = self._waiting.popleft()
        with suppress(OSError, ValueError, EOFError, TypeError):
            request = protocol.receive(connection)
            if isinstance(request, dict) and not select.select([connection], [], [], 0)[0]:
                return request
        self.answer({})
        return None

    def answer(self, reply: dict[str, Any]) -> None:
        with self._guard:
            connection, self._current = self._current, None
        assert connection
        with connection, suppress(OSError):
            connection.sendall(protocol.REPLY + protocol.packed(reply))

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                connection.settimeout(4 * protocol.BEAT)
                self._waiting.append(connection)

    def _send_heartbeats(self) -> None:
        while self._busy.wait():
            time.sleep(protocol.BEAT)
            with self._guard:
                if self._busy.is_set() and time.monotonic() - self._busy_since < _LONGEST_WORK:
                    self._accept()
                    for connection in (self._current, *self._waiting):
                        if connection:
                            with suppress(OSError):
                                connection.send(protocol.WORKING if connection is self._current else protocol.QUEUED)


def _take_card(address: str) -> int:
    inherited = os.environ.pop(PIDFILE_VARIABLE, "")
    if inherited.isdecimal() and pidfile.is_card(int(inherited), address):
        os.set_inheritable(int(inherited), False)
        return int(inherited)
    deadline = time.monotonic() + _HANDOVER
    while (card := pidfile.lock_pidfile(address)) is None:
        if time.monotonic() > deadline:
            raise DriftError("This project already has a daemon. `driftctl daemon stop` ends it.")
        time.sleep(0.05)
    return card

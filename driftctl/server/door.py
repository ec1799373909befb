"""The daemon's socket: one daemon to an address, one request at a time, and a sign of life for all who wait."""

import fcntl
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

from driftctl.model.errors import DriftError
from driftctl.server import wire
from driftctl.server.launch import card_of, forget

_HANDOVER = 3.0
"""Seconds for which a daemon that is leaving is waited for."""
_LONGEST_WORK = 600.0
"""After this the signs of life stop, so that a client ends a daemon that is stuck."""


class Door:
    def __init__(self, address: str, store: Path) -> None:
        self.address = address
        folder = Path(address).parent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        self._card = _take_card(card_of(address))
        os.ftruncate(self._card, 0)
        os.write(self._card, b"%d\n%s" % (os.getpid(), bytes(store)))
        self._listener = socket.socket(socket.AF_UNIX)
        self._waiting: deque[socket.socket] = deque()
        self._current: socket.socket | None = None
        self._guard = threading.Lock()
        self._busy = threading.Event()
        self._busy_since = 0.0

    def open(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.address)
        wire.reach(self._listener, self.address, bind=True)
        os.chmod(self.address, 0o600)
        self._listener.listen(64)
        self._listener.setblocking(False)
        threading.Thread(target=self._beat, daemon=True).start()

    def fileno(self) -> int:
        return self._listener.fileno()

    @property
    def has_callers(self) -> bool:
        return bool(self._waiting)

    def is_ours(self) -> bool:
        return _is_at(self._card, card_of(self.address))

    def close(self) -> None:
        """The card stays locked until the process ends, which is what `daemon stop` waits for."""
        with self._guard:
            if self.is_ours():
                forget(self.address)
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
            self._let_in()
            if not self._waiting:
                return None
            connection = self._current = self._waiting.popleft()
        with suppress(OSError, ValueError, EOFError, TypeError):
            request = wire.receive(connection)
            if isinstance(request, dict) and not select.select([connection], [], [], 0)[0]:
                return request
        self.answer({})
        return None

    def answer(self, reply: dict[str, Any]) -> None:
        with self._guard:
            connection, self._current = self._current, None
        assert connection
        with connection, suppress(OSError):
            connection.sendall(wire.REPLY + wire.packed(reply))

    def _let_in(self) -> None:
        with suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                connection.settimeout(4 * wire.BEAT)
                self._waiting.append(connection)

    def _beat(self) -> None:
        while self._busy.wait():
            time.sleep(wire.BEAT)
            with self._guard:
                if self._busy.is_set() and time.monotonic() - self._busy_since < _LONGEST_WORK:
                    self._let_in()
                    for connection in (self._current, *self._waiting):
                        if connection:
                            with suppress(OSError):
                                connection.send(wire.WORKING if connection is self._current else wire.QUEUED)


def _take_card(name: str) -> int:
    deadline = time.monotonic() + _HANDOVER
    while time.monotonic() < deadline:
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT, 0o600)
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_at(descriptor, name):
                return descriptor
        os.close(descriptor)
        time.sleep(0.05)
    raise DriftError("This project already has a daemon. `driftctl daemon stop` ends it.")


def _is_at(descriptor: int, name: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(name))
    except OSError:
        return False

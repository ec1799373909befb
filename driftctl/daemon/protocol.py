"""Where a daemon listens, and what is said there. Every hook imports this, so it uses only what Python starts with."""

import _socket
import marshal
import os

from driftctl import __version__
from driftctl.system.user_dirs import state_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BUILD = (__version__, __file__, marshal.version)
"""A daemon serves only clients of its own installation."""
QUEUED, WORKING, REPLY = b"q", b"w", b"r"
"""A daemon sends one of the first two at every beat, until the last brings the reply."""
BEAT = 0.25
_LONGEST_ADDRESS = 100


def is_allowed() -> bool:
    return os.environ.get("DRIFTCTL_DAEMON", "").lower() not in ("0", "false", "no", "off")


def socket_for(folder: str) -> str:
    """The folder is a project's root, or a store that is named with --store."""
    status = os.stat(folder)
    return os.path.join(os.path.abspath(state_folder()), "daemons", f"{status.st_dev:x}-{status.st_ino:x}.sock")


def connect_or_bind(connection: _socket.socket, address: str, *, bind: bool = False) -> None:
    """An address that is too long for a socket is used from inside its folder."""
    act = connection.bind if bind else connection.connect
    if len(os.fsencode(address)) <= _LONGEST_ADDRESS:
        act(address)
        return
    back = os.open(".", os.O_RDONLY)
    try:
        os.chdir(os.path.dirname(address))
        act(os.path.basename(address))
    finally:
        os.fchdir(back)
        os.close(back)


def packed(message: object) -> bytes:
    body = marshal.dumps(message)  # type: ignore[arg-type]
    return len(body).to_bytes(4) + body


def receive(connection: _socket.socket) -> "dict[str, Any]":
    message: dict[str, Any] = marshal.loads(_exactly(connection, int.from_bytes(_exactly(connection, 4))))
    return message


def _exactly(connection: _socket.socket, size: int) -> bytes:
    parts = []
    while size:
        if not (part := connection.recv(min(size, 1 << 20))):
            raise ConnectionResetError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)

"""The daemon's socket address and wire format. Every hook imports this, so it uses only modules that load quickly."""

import _socket
import marshal
import os

from driftctl import __version__
from driftctl.system.arguments import parse_args
from driftctl.system.user_dirs import state_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BUILD = (__version__, __file__, marshal.version)
"""A daemon serves only clients of its own installation."""
QUEUED, WORKING, REPLY = b"q", b"w", b"r"
"""The daemon sends QUEUED or WORKING as a heartbeat, and then REPLY followed by the reply."""
HEARTBEAT_INTERVAL = 0.25
READ_COMMANDS = ("prompts", "drift", "log", "status", "blame", "diff", "show", "trace", "brief")
_MAX_ADDRESS_BYTES = 100


def is_read(arguments: list[str]) -> bool:
    """Return whether the command is for the reader process: it is safe to run twice, and scans no files."""
    words = parse_args(arguments)[0]
    return bool(words) and words[0] in READ_COMMANDS and {"dismiss", "now"}.isdisjoint(words)


def is_allowed() -> bool:
    return os.environ.get("DRIFTCTL_DAEMON", "").lower() not in ("0", "false", "no", "off")


def socket_path(directory: str) -> str:
    """Return the daemon's address for a project's root, or for a store that is named with --store."""
    status = os.stat(directory)
    return os.path.join(os.path.abspath(state_folder()), "daemons", f"{status.st_dev:x}-{status.st_ino:x}.sock")


def reader_address(daemon_address: str) -> str:
    return daemon_address.removesuffix(".sock") + ".read.sock"


def connect_or_bind(connection: _socket.socket, address: str, *, bind: bool = False) -> None:
    """Connect or bind a socket. If the address is too long for one, use it relative to its directory."""
    operation = connection.bind if bind else connection.connect
    if len(os.fsencode(address)) <= _MAX_ADDRESS_BYTES:
        operation(address)
        return
    previous_dir = os.open(".", os.O_RDONLY)
    try:
        os.chdir(os.path.dirname(address))
        operation(os.path.basename(address))
    finally:
        os.fchdir(previous_dir)
        os.close(previous_dir)


def pack(message: object) -> bytes:
    body = marshal.dumps(message)  # type: ignore[arg-type]
    return len(body).to_bytes(4) + body


def receive(connection: _socket.socket) -> "dict[str, Any]":
    size = int.from_bytes(_receive_exactly(connection, 4))
    message: dict[str, Any] = marshal.loads(_receive_exactly(connection, size))
    return message


def _receive_exactly(connection: _socket.socket, size: int) -> bytes:
    parts = []
    while size:
        if not (part := connection.recv(min(size, 1 << 20))):
            raise ConnectionResetError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)

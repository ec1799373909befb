"""Links that sign a browser in, and how the command gets more from a dashboard that is already running."""

import asyncio
import json
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.daemon import protocol
from driftctl.system.user_dirs import state_folder

_PATIENCE = 5.0


class Links(NamedTuple):
    """Two, so that the printed one is still good after a browser has been opened."""

    printed: str
    for_browser: str | None


class LinkRequest(NamedTuple):
    store: str | None
    """The one to show first."""
    opens_browser: bool


def has_browser() -> bool:
    """Without a screen, Python would start a text browser in the terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def open_browser(link: str) -> threading.Thread:
    """In a thread, because some ways of starting one return only when it is closed."""
    thread = threading.Thread(target=webbrowser.open, args=[link], daemon=True)
    thread.start()
    return thread


def ask_running(port: int, wish: LinkRequest) -> Links | None:
    """None unless this user has a dashboard on that port."""
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE)
        protocol.connect_or_bind(connection, str(_address(port)))
        connection.sendall(json.dumps(wish).encode() + b"\n")
        with connection.makefile("rb") as reply:
            return Links(*json.loads(reply.readline()))
    return None


@asynccontextmanager
async def answering(port: int, grant: Callable[[LinkRequest], Links]) -> AsyncIterator[None]:
    """On a socket that only this user can reach. Whoever has the port owns the name, so an old one is stale."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, TypeError), closing(writer):
            writer.write(json.dumps(grant(LinkRequest(*json.loads(await reader.readline())))).encode() + b"\n")

    address = _address(port)
    address.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    address.parent.chmod(0o700)
    address.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    protocol.connect_or_bind(listener, str(address), bind=True)
    try:
        with closing(await asyncio.start_unix_server(answer, sock=listener)):
            yield
    finally:
        address.unlink(missing_ok=True)


def _address(port: int) -> Path:
    return Path(state_folder(), "dashboards", f"{port}.sock").absolute()

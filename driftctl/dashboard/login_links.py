"""Sign-in links, and the private socket on which a running dashboard issues more of them."""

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

_TIMEOUT = 5.0


class Links(NamedTuple):
    """The browser gets its own link, so that the printed one still works afterwards."""

    printed: str
    for_browser: str | None


class LinkRequest(NamedTuple):
    store: str | None
    """The store to show first."""
    opens_browser: bool


def has_browser() -> bool:
    """Return whether a graphical browser can open. Without one, Python would start a text browser in the terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def open_browser(link: str, timeout: float) -> None:
    """Open a link from a new thread, because some launchers return only when the browser is closed."""
    thread = threading.Thread(target=webbrowser.open, args=[link], daemon=True)
    thread.start()
    thread.join(timeout)


def request_links(port: int, request: LinkRequest) -> Links | None:
    """Return new links from this user's dashboard on a port, or None if there is none."""
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_TIMEOUT)
        protocol.connect_or_bind(connection, str(_address(port)))
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile("rb") as reply:
            return Links(*json.loads(reply.readline()))
    return None


@asynccontextmanager
async def serve_links(port: int, issue_links: Callable[[LinkRequest], Links]) -> AsyncIterator[None]:
    """Issue links on a socket that only this user can reach. We hold the port, so an existing socket is stale."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, TypeError), closing(writer):
            writer.write(json.dumps(issue_links(LinkRequest(*json.loads(await reader.readline())))).encode() + b"\n")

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

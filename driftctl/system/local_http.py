"""The loopback-only HTTP server setup that the proxy and the dashboard share."""

import asyncio
import errno
import signal
import socket
from collections.abc import Callable

from aiohttp import web

from driftctl.system.errors import DriftError

_ADDRESS = "127.0.0.1"
_LOOPBACK_HOSTS = (_ADDRESS, "localhost", "[::1]")


def listen(port: int) -> socket.socket:
    """Open a listening socket. Port 0 picks a free port."""
    try:
        return socket.create_server((_ADDRESS, port), backlog=1024)
    except OSError as error:
        reason = {errno.EADDRINUSE: "is in use", errno.EACCES: "needs higher privileges"}.get(error.errno or 0)
        if not reason:
            raise
        raise DriftError(f"Port {port} {reason}. Choose another with --port; 0 picks a free one.") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{_ADDRESS}:{listener.getsockname()[1]}"


async def serve(runner: web.BaseRunner, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM. Requests in progress then get the runner's `shutdown_timeout` to finish."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        on_ready()
        await stop.wait()
    finally:
        await runner.cleanup()


def has_loopback_host(request: web.BaseRequest) -> bool:
    """Return whether the Host header names this machine, on any port, since a tunnel may change the port.

    This blocks DNS rebinding: a web page can point its own name at 127.0.0.1, but the browser then sends that name.
    """
    hosts = request.headers.getall("Host", [])
    if len(hosts) != 1:
        return False
    name, colon, port = hosts[0].rpartition(":")
    return (name if colon and port.isdecimal() else hosts[0]).lower() in _LOOPBACK_HOSTS

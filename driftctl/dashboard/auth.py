"""Who may see the dashboard. All of it is in memory, and ends with the process.

A browser sends a cookie to every port of a host, and so to any other server on this machine that the user visits. The
cookie therefore gets only the empty page. Data also takes the page's key, which the browser keeps for this port alone.

What every request must pass, whatever its route, and the headers that every reply carries.
"""

import hashlib
import hmac
import os
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from driftctl.dashboard.render import policy
from driftctl.system.local_http import has_own_host

_PRINTED_LIFE, _BROWSER_LIFE = 3600, 120
_CONNECTIONS = Path("/proc/net/tcp")


class _Link(NamedTuple):
    project: str | None
    until: float
    is_exposed: bool


class Keys:
    def __init__(self, port: int) -> None:
        self.cookie_name = f"driftctl-{port}"
        self.cookie, self.page_key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._port = port
        self._links: dict[bytes, _Link] = {}

    def issue(self, project: str | None, *, is_exposed: bool = False) -> str:
        """A link's key. An exposed one goes into a browser's command line, where other users can read it."""
        key, now = secrets.token_urlsafe(32), time.time()
        self._links = {digest: link for digest, link in self._links.items() if link.until > now}
        self._links[_digest(key)] = _Link(project, now + (_BROWSER_LIFE if is_exposed else _PRINTED_LIFE), is_exposed)
        return key

    def redeem(self, key: str, peer_port: int) -> _Link | None:
        link = self._links.get(_digest(key))
        if not link or link.until < time.time() or (link.is_exposed and not _is_this_user(peer_port, self._port)):
            return None
        return self._links.pop(_digest(key))

    def is_cookie(self, given: str) -> bool:
        return hmac.compare_digest(_digest(given), _digest(self.cookie))

    def is_page_key(self, given: str) -> bool:
        return hmac.compare_digest(_digest(given), _digest(self.page_key))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()


def _is_this_user(peer_port: int, port: int) -> bool:
    """Linux says whose a connection is. Root relays them for WSL. macOS gives a browser its link through a pipe."""
    if not _CONNECTIONS.exists():
        return True
    rows = [line.split() for line in _CONNECTIONS.read_text().splitlines()[1:]]
    ends = (f":{peer_port:04X}", f":{port:04X}")
    owners = {int(row[7]) for row in rows if (row[1][-5:], row[2][-5:]) == ends}
    return bool(owners) and owners <= {os.geteuid(), 0}


PROTOCOL = "driftctl"
_KEY_HEADER = "X-Driftctl-Key"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "driftctl",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def gate(keys: Keys) -> Middleware:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not has_own_host(request) or not _has_own_origin(request):
            raise web.HTTPForbidden()
        is_page = (request.method, request.path) == (hdrs.METH_GET, "/")
        if not is_page and not (has_cookie(request, keys) and keys.is_page_key(_page_key(request))):
            raise web.HTTPForbidden()
        return await handler(request)

    return admit


def has_cookie(request: web.Request, keys: Keys) -> bool:
    """Read by hand: the header also has the cookies of every other local server, and one may trip a parser."""
    pairs = (
        it.strip().partition("=") for header in request.headers.getall(hdrs.COOKIE, []) for it in header.split(";")
    )
    return any(name == keys.cookie_name and keys.is_cookie(value) for name, _, value in pairs)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update({**_HEADERS, "Content-Security-Policy": policy()})


def _has_own_origin(request: web.Request) -> bool:
    """A browser leaves it out only when it reads."""
    origins = request.headers.getall(hdrs.ORIGIN, [])
    only_reads = request.method == hdrs.METH_GET and hdrs.UPGRADE not in request.headers
    return origins == [f"http://{request.headers[hdrs.HOST]}"] or (only_reads and not origins)


def _page_key(request: web.Request) -> str:
    """A script can give a WebSocket no header but its list of protocols."""
    if offered := request.headers.get(hdrs.SEC_WEBSOCKET_PROTOCOL):
        protocol, _, key = offered.partition(",")
        return key.strip() if protocol == PROTOCOL else ""
    return request.headers.get(_KEY_HEADER, "")

"""Access control and security headers for the dashboard. The keys exist only in memory.

A browser sends a cookie to every port of a host, and so to any other local server that the user visits. The cookie
therefore unlocks only the empty page. Data also needs the page key, which the browser stores for this port alone.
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

from driftctl.dashboard.render import dashboard_policy
from driftctl.system.local_http import has_loopback_host

_PRINTED_LINK_SECONDS, _BROWSER_LINK_SECONDS = 3600, 120
_CONNECTIONS = Path("/proc/net/tcp")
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


class _Link(NamedTuple):
    project: str | None
    expires: float
    is_exposed: bool


class Keys:
    def __init__(self, port: int) -> None:
        self.cookie_name = f"driftctl-{port}"
        self.cookie, self.page_key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._port = port
        self._links: dict[bytes, _Link] = {}

    def issue(self, project: str | None, *, is_exposed: bool = False) -> str:
        """Return a new link key. An exposed key goes on a browser's command line, where other users can read it."""
        key, now = secrets.token_urlsafe(32), time.time()
        self._links = {digest: link for digest, link in self._links.items() if link.expires > now}
        lifetime = _BROWSER_LINK_SECONDS if is_exposed else _PRINTED_LINK_SECONDS
        self._links[_digest(key)] = _Link(project, now + lifetime, is_exposed)
        return key

    def redeem(self, key: str, peer_port: int) -> _Link | None:
        link = self._links.get(_digest(key))
        if not link or link.expires < time.time() or (link.is_exposed and not _is_this_user(peer_port, self._port)):
            return None
        return self._links.pop(_digest(key))


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(_digest(given), _digest(secret))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()


def _is_this_user(peer_port: int, port: int) -> bool:
    """Return whether a connection is this user's, or root's, which relays them on WSL. Only Linux exposes the link."""
    if not _CONNECTIONS.exists():  # macOS passes a link to the browser through a pipe.
        return True
    rows = [line.split() for line in _CONNECTIONS.read_text().splitlines()[1:]]
    ports = (f":{peer_port:04X}", f":{port:04X}")
    owners = {int(row[7]) for row in rows if (row[1][-5:], row[2][-5:]) == ports}
    return bool(owners) and owners <= {os.geteuid(), 0}


def auth_middleware(keys: Keys) -> Middleware:
    @web.middleware
    async def authorize(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not has_loopback_host(request) or not _has_own_origin(request):
            raise web.HTTPForbidden()
        is_page = (request.method, request.path) == (hdrs.METH_GET, "/")
        if not is_page and not (has_cookie(request, keys) and _matches(_page_key(request), keys.page_key)):
            raise web.HTTPForbidden()
        return await handler(request)

    return authorize


def has_cookie(request: web.Request, keys: Keys) -> bool:
    """Look for our cookie without a parser, which the cookies of other local servers could make fail."""
    cookies = ";".join(request.headers.getall(hdrs.COOKIE, [])).split(";")
    pairs = (cookie.strip().partition("=") for cookie in cookies)
    return any(name == keys.cookie_name and _matches(value, keys.cookie) for name, _, value in pairs)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update({**_HEADERS, "Content-Security-Policy": dashboard_policy()})


def _has_own_origin(request: web.Request) -> bool:
    """Check the Origin header, which a browser omits only from requests that read."""
    origins = request.headers.getall(hdrs.ORIGIN, [])
    only_reads = request.method == hdrs.METH_GET and hdrs.UPGRADE not in request.headers
    return origins == [f"http://{request.headers[hdrs.HOST]}"] or (only_reads and not origins)


def _page_key(request: web.Request) -> str:
    """Return the page key. A WebSocket sends it as a protocol, because a script can set no other header there."""
    if offered := request.headers.get(hdrs.SEC_WEBSOCKET_PROTOCOL):
        protocol, _, key = offered.partition(",")
        return key.strip() if protocol == PROTOCOL else ""
    return request.headers.get(_KEY_HEADER, "")

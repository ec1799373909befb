"""What every request must pass, whatever its route, and the headers that every reply carries."""

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from driftctl.server.dashboard.keys import Keys
from driftctl.server.loopback import has_own_host
from driftctl.views.dashboard.page import policy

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

"""Errors that the proxy returns itself, in the format of the client's API."""

from aiohttp import web

from driftctl.model.agent_events import SIGNATURE
from driftctl.system.local_http import has_loopback_host
from driftctl.transcripts.llm_api.protocols import ApiProtocol, error_body, protocol_of

LOOP_STOPPED, LIMIT_REACHED = "loop_stopped", "limit_reached"
_ERROR_TYPES = {403: "permission_error", 413: "request_too_large", 429: "rate_limit_error", 502: "api_error"}


def is_anthropic(request: web.Request) -> bool:
    protocol = protocol_of(request.path)
    return protocol is ApiProtocol.MESSAGES if protocol else "anthropic-version" in request.headers


def api_error(request: web.Request, status: int, code: str, message: str, *, may_retry: bool = False) -> web.Response:
    error_type = _ERROR_TYPES.get(status, "invalid_request_error")
    body = error_body(is_anthropic(request), error_type, code, SIGNATURE + message)
    headers = {} if may_retry else {"X-Should-Retry": "false"}
    return web.Response(status=status, body=body, content_type="application/json", headers=headers)


def reject_if_forbidden(request: web.Request) -> web.Response | None:
    """Return an error for a request that must not be forwarded. Any web page can send requests to loopback."""
    if not has_loopback_host(request):
        return api_error(request, 403, "foreign_host", "The proxy answers only as 127.0.0.1 or localhost.")
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        return api_error(request, 403, "foreign_origin", "The proxy does not answer browsers.")
    if request.method == "CONNECT" or not request.raw_path.startswith("/"):
        advice = "This is not an HTTP proxy. Make its address the client's base URL."
        return api_error(request, 400, "not_a_path", advice)
    if "websocket" in request.headers.get("Upgrade", "").lower():  # On status 426, Codex falls back to HTTP.
        response = api_error(request, 426, "no_websocket", "The proxy does not carry WebSockets. Use HTTP.")
        response.force_close()
        return response
    return None

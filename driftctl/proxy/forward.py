"""Forwarding one request to the upstream, and its reply to the client."""

import os
import ssl
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from driftctl.config.value_types import ValueType, format_value
from driftctl.model.agent_events import SIGNATURE
from driftctl.model.llm_messages import HoldOutcome, HoldReason
from driftctl.proxy import error_responses, headers
from driftctl.proxy.approval_wait import ApprovalWaiter
from driftctl.proxy.error_responses import LIMIT_REACHED, LOOP_STOPPED, api_error
from driftctl.proxy.streaming import abort_response, read_reply, relay_reply, send_reply
from driftctl.proxy.upstreams import Upstream, Upstreams
from driftctl.proxy.worker_client import ExchangeCopy, WorkerClient
from driftctl.text.phrases import run_is_for
from driftctl.transcripts.llm_api.protocols import protocol_of

MAX_HEADER_BYTES = 1 << 16
_CONNECT_TIMEOUT = 30


def upstream_session() -> aiohttp.ClientSession:
    """Return a session that adds no headers, decodes nothing, keeps no cookies and has no read timeout."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
    )
    session._retry_connection = False  # It would send a GET or a DELETE again when the upstream hangs up.
    return session


@dataclass(frozen=True)
class Forwarder:
    """Without `guard`, requests are forwarded but not recorded."""

    session: aiohttp.ClientSession
    upstreams: Upstreams
    max_body_bytes: int
    guard: tuple[WorkerClient, ApprovalWaiter] | None

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if (rejection := error_responses.reject_if_forbidden(request)) is not None:
            return rejection
        vendor = "anthropic" if error_responses.is_anthropic(request) else "openai"
        if not (upstream := getattr(self.upstreams, vendor)):
            advice = f"Set proxy.{vendor}_upstream with `driftctl config set`, and start the proxy again."
            return api_error(request, 502, "no_upstream", f"There is no upstream for this request. {advice}")
        if (body := await self._read_body(request)) is None:
            size = format_value(ValueType.SIZE, self.max_body_bytes)
            advice = "Raise limits.proxy_request with `driftctl config set`, and start the proxy again."
            return api_error(request, 413, "request_too_large", f"The request is larger than {size}. {advice}")
        protocol = protocol_of(request.path) if request.method == "POST" else None
        if not self.guard or not protocol or headers.is_opted_out(request):
            return await self._forward(request, upstream, body)
        worker, approvals = self.guard
        is_watched = await approvals.is_watched()
        if not (copy := worker.start_copy(protocol, request, body, is_watched)):
            return await self._forward(request, upstream, body)
        try:
            await worker.wait_for_clearance(copy.cleared)
            refusal = await self._hold(request, copy, copy.clearance.hold_reason)
            if refusal is not None:
                return refusal
            return await self._forward(request, upstream, copy.clearance.body or body, copy)
        finally:
            copy.close()

    async def _hold(self, request: web.Request, copy: ExchangeCopy, hold: HoldReason | None) -> web.Response | None:
        """Ask the user, if there is a reason to. Return the refusal, or None if the exchange goes on."""
        if not hold or not self.guard:
            return None
        if hold.is_refused:
            return _refusal(request, hold, hold.reason)
        if not hold.is_limit and not await self.guard[1].is_watched():
            return None
        outcome = await self.guard[1].wait_for_answer(hold, copy)
        if hold.is_limit and outcome is not HoldOutcome.APPROVED:
            return _refusal(request, hold, "The run is at its limit and was not approved.")
        if outcome is HoldOutcome.DENIED:
            return _refusal(request, hold, f"The user stopped this request: {hold.reason}.")
        return None

    async def _read_body(self, request: web.Request) -> bytes | None:
        if (request.content_length or 0) > self.max_body_bytes:
            return None
        parts, size = [], 0
        async for part in request.content.iter_any():
            parts.append(part)
            if (size := size + len(part)) > self.max_body_bytes:
                return None
        return b"".join(parts)

    async def _forward(
        self, request: web.Request, upstream: Upstream, body: bytes, copy: ExchangeCopy | None = None
    ) -> web.StreamResponse:
        try:
            async with self.session.request(
                request.method,
                URL(upstream.url_for(request.raw_path), encoded=True),
                headers=headers.for_upstream(request, is_rewritten=bool(copy and copy.clearance.body)),
                data=body if body or "Content-Length" in request.headers else None,
                allow_redirects=False,
                proxy=upstream.http_proxy,
            ) as reply:
                if copy and copy.clearance.checks_reply and reply.status == 200:
                    content = await read_reply(reply, copy)
                    if copy.stop_reason:
                        return api_error(request, 429, LOOP_STOPPED, copy.stop_reason.removeprefix(SIGNATURE))
                    refusal = await self._hold(request, copy, await copy.check_reply())
                    return await send_reply(request, reply, content) if refusal is None else refusal
                return await relay_reply(request, reply, copy)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
            message = f"The upstream {upstream.base} cannot be reached: {_connection_error_text(error)}."
            return api_error(request, 502, "upstream_unreachable", message, may_retry=True)
        except (aiohttp.ClientError, OSError):
            return abort_response(request)


def _connection_error_text(error: aiohttp.ClientError) -> str:
    """Describe a connection error without using its message, which may quote the query."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"your HTTP proxy answered with status {error.status}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted"
    if not isinstance(error, aiohttp.ClientConnectorError):
        return f"it did not answer in {_CONNECT_TIMEOUT} s"
    if isinstance(error.os_error, ssl.SSLError):
        return "TLS failed"
    number = error.os_error.errno or 0
    return os.strerror(number).lower() if number > 0 else "its name or address cannot be found"


def _refusal(request: web.Request, hold: HoldReason, message: str) -> web.Response:
    message += f" {run_is_for(hold.prompt, hold.prompt_text)}" if hold.prompt else ""
    return api_error(request, 429, LIMIT_REACHED if hold.is_limit else LOOP_STOPPED, message)

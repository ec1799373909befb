"""One request, from the client to the upstream and back."""

import os
import ssl

import aiohttp
from aiohttp import web
from yarl import URL

from driftctl.config.settings import Settings
from driftctl.proxy import headers
from driftctl.proxy.approval_wait import ApprovalWaiter
from driftctl.proxy.error_responses import (
    LIMIT_REACHED,
    LOOP_STOPPED,
    is_anthropic,
    refusal,
    reject_if_forbidden,
    too_large,
)
from driftctl.proxy.streaming import hang_up, pass_on
from driftctl.proxy.upstreams import Upstream, Upstreams
from driftctl.proxy.worker_client import Tap, WorkerClient
from driftctl.storage.approvals import Answer
from driftctl.transcripts.llm_api.protocols import protocol_of

LONGEST_HEADER = 1 << 16
_CONNECT_WAIT = 30


def upstream_session() -> aiohttp.ClientSession:
    """It adds nothing, decodes nothing, remembers nothing, and leaves it to the client to lose patience."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_WAIT),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_line_size=LONGEST_HEADER,
        max_field_size=LONGEST_HEADER,
    )
    session._retry_connection = False  # It would send a GET or a DELETE again when the upstream hangs up.
    return session


class Relay:
    """With no `guard`, it only forwards."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        upstreams: Upstreams,
        settings: Settings,
        guard: tuple[WorkerClient, ApprovalWaiter] | None,
    ) -> None:
        self._session = session
        self._upstreams = upstreams
        self._limit = settings.limits_proxy_request
        self._guard = guard

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if (refused := reject_if_forbidden(request)) is not None:
            return refused
        vendor = "anthropic" if is_anthropic(request) else "openai"
        if not (upstream := getattr(self._upstreams, vendor)):
            advice = f"Set proxy.{vendor}_upstream with `driftctl config set`, and start the proxy again."
            return refusal(request, 502, "no_upstream", f"There is no upstream for this request. {advice}")
        if (body := await self._body_of(request)) is None:
            return too_large(request, self._limit)
        protocol = protocol_of(request.path) if request.method == "POST" else None
        if not self._guard or not protocol or headers.is_left_out(request):
            return await self._forward(request, upstream, body, None)
        recorder, holding = self._guard
        is_watched = await holding.is_watched()
        facts = headers.names_in(request), headers.keys_in(request), headers.coding_of(request.headers)
        if not (tap := recorder.tap(protocol, *facts, body, is_watched)):
            return await self._forward(request, upstream, body, None)
        try:
            _, briefed, objection = await tap.clearance()
            if objection and objection.is_refused:
                return refusal(request, 429, LIMIT_REACHED, objection.reason)
            if objection and objection.is_limit:
                tap.answer(goes_on=(goes_on := await holding.answer_to(objection) is Answer.APPROVED))
                if not goes_on:
                    return refusal(request, 429, LIMIT_REACHED, "The run is at its limit, and nobody let it go on.")
            elif objection and is_watched and await holding.answer_to(objection) is Answer.DENIED:
                return refusal(request, 429, LOOP_STOPPED, f"The user stopped this request: {objection.reason}.")
            return await self._forward(request, upstream, briefed or body, tap, is_rewritten=bool(briefed))
        finally:
            tap.close()

    async def _body_of(self, request: web.Request) -> bytes | None:
        if (request.content_length or 0) > self._limit:
            return None
        parts, size = [], 0
        async for part in request.content.iter_any():
            parts.append(part)
            if (size := size + len(part)) > self._limit:
                return None
        return b"".join(parts)

    async def _forward(
        self, request: web.Request, upstream: Upstream, body: bytes, tap: Tap | None, *, is_rewritten: bool = False
    ) -> web.StreamResponse:
        passed = headers.for_upstream(request)
        if is_rewritten:
            passed.popall("Content-Encoding", None)
        try:
            async with self._session.request(
                request.method,
                URL(upstream.url_for(request.raw_path), encoded=True),
                headers=passed,
                data=body if body or "Content-Length" in request.headers else None,
                allow_redirects=False,
                proxy=upstream.via,
            ) as reply:
                return await pass_on(request, reply, tap)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
            message = f"The upstream {upstream.base} cannot be reached: {_why(error)}."
            return refusal(request, 502, "upstream_unreachable", message, may_retry=True)
        except (aiohttp.ClientError, OSError):
            return hang_up(request)


def _why(error: aiohttp.ClientError) -> str:
    """Never the error's own words, which may quote the query."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the HTTP proxy before it answered {error.status}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted"
    if not isinstance(error, aiohttp.ClientConnectorError):
        return f"it did not answer in {_CONNECT_WAIT} s"
    if isinstance(error.os_error, ssl.SSLError):
        return "TLS failed"
    number = error.os_error.errno or 0
    return os.strerror(number).lower() if number > 0 else "its name or address cannot be found"

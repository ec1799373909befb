"""Starting and stopping the proxy."""

import asyncio
import gc
import logging
import warnings
from contextlib import AsyncExitStack

from aiohttp import web
from aiohttp.typedefs import Handler

from driftctl.config.settings import Settings
from driftctl.proxy.approval_wait import ApprovalWaiter
from driftctl.proxy.forward import MAX_HEADER_BYTES, Forwarder, upstream_session
from driftctl.proxy.ipc import Setup
from driftctl.proxy.streaming import drop_added_headers
from driftctl.proxy.upstreams import refuse_own_port, upstreams_from
from driftctl.proxy.worker_client import WorkerClient
from driftctl.storage.guard_state import is_turned_off
from driftctl.storage.location import Location, refuse_wide_root
from driftctl.system import local_http
from driftctl.views.proxy import ProxyLog
from driftctl.views.terminal import Terminal

_SHUTDOWN_TIMEOUT = 1.0


def run(
    location: Location | None,
    settings: Settings,
    terminal: Terminal,
    *,
    upstream: str | None,
    port: int,
    wants_brief: bool,
    as_json: bool,
) -> None:
    """Serve until interrupted. Without a location, forward requests but record nothing."""
    upstreams = upstreams_from(settings, upstream)
    if is_turned_off():
        location = None
    if location:
        refuse_wide_root(location.root)
    logging.disable()  # aiohttp logs the request lines and headers that it cannot parse, with any key in them.
    gc.freeze()
    gc.set_threshold(2000, 10, 10)  # With the CLI's threshold, garbage that holds bodies would pile up.
    warnings.simplefilter("ignore", ResourceWarning)
    log = ProxyLog(terminal, location, as_json=as_json)

    def announce() -> None:
        terminal.announce(local_http.url_of(listener), as_json=as_json)
        log.log_start([it.base for it in upstreams if it])

    async def serve() -> None:
        async with AsyncExitStack() as stack:
            guard = None
            if location:
                worker = WorkerClient(Setup(location, settings, wants_brief), log)
                stack.push_async_callback(worker.close)
                await worker.wait_until_ready()
                guard = worker, ApprovalWaiter(location, settings, log)
            session = await stack.enter_async_context(upstream_session())
            forwarder = Forwarder(session, upstreams, settings.limits_proxy_request, guard)
            await local_http.serve(_runner(forwarder), listener, announce)

    with local_http.listen(port) as listener:
        refuse_own_port(upstreams, listener.getsockname()[1])
        asyncio.run(serve())


def _runner(forwarder: Forwarder) -> web.AppRunner:
    @web.middleware
    async def every_route(request: web.Request, handler: Handler) -> web.StreamResponse:
        return await forwarder.handle(request)

    application = web.Application(middlewares=[every_route])
    application.on_response_prepare.append(drop_added_headers)
    return web.AppRunner(
        application,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
        shutdown_timeout=_SHUTDOWN_TIMEOUT,
    )

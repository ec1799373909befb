"""Starting and stopping the proxy."""

import asyncio
import gc
import logging
import socket
import warnings
from collections.abc import Callable
from contextlib import AsyncExitStack

from aiohttp import web
from aiohttp.typedefs import Handler

from driftctl.config.settings import Settings
from driftctl.proxy.approval_wait import ApprovalWaiter
from driftctl.proxy.forward import LONGEST_HEADER, Relay, upstream_session
from driftctl.proxy.ipc import Setup
from driftctl.proxy.streaming import drop_added_headers
from driftctl.proxy.upstreams import Upstreams, refuse_own_port, upstreams_from
from driftctl.proxy.worker_client import WorkerClient
from driftctl.storage.guard_state import is_turned_off
from driftctl.storage.location import Location, refuse_wide_root
from driftctl.system import local_http
from driftctl.views.proxy import ProxyLog
from driftctl.views.terminal import Terminal

_GRACE = 1.0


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
    """With no location, it only forwards."""
    upstreams = upstreams_from(settings, upstream)
    if is_turned_off():
        location = None
    if location:
        refuse_wide_root(location.root)
    logging.disable()  # aiohttp logs the request lines and headers that it cannot parse, with any key in them.
    gc.freeze()
    gc.set_threshold(2000, 10, 10)  # The command line's own setting would let garbage that holds bodies pile up.
    warnings.simplefilter("ignore", ResourceWarning)
    with local_http.listen(port) as listener:
        refuse_own_port(upstreams, listener.getsockname()[1])
        bulletin = ProxyLog(terminal, location, as_json=as_json)

        def announce() -> None:
            terminal.announce(url, as_json=as_json)
            bulletin.begin([it.base for it in upstreams if it])

        url = local_http.url_of(listener)
        setup = location and Setup(location, settings, wants_brief)
        asyncio.run(_serve(listener, upstreams, settings, setup, bulletin, announce))


async def _serve(
    listener: socket.socket,
    upstreams: Upstreams,
    settings: Settings,
    setup: Setup | None,
    bulletin: ProxyLog,
    announce: Callable[[], None],
) -> None:
    async with AsyncExitStack() as stack:
        guard = None
        if setup:
            guard = WorkerClient(setup, bulletin), ApprovalWaiter(setup.location, settings, bulletin)
            stack.push_async_callback(guard[0].close)
            await guard[0].wait_until_ready()
        session = await stack.enter_async_context(upstream_session())
        relay = Relay(session, upstreams, settings, guard)
        await local_http.serve(_runner(relay), listener, announce)


def _runner(relay: Relay) -> web.AppRunner:
    @web.middleware
    async def every_route(request: web.Request, handler: Handler) -> web.StreamResponse:
        return await relay.handle(request)

    application = web.Application(middlewares=[every_route])
    application.on_response_prepare.append(drop_added_headers)
    return web.AppRunner(
        application,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,
        max_line_size=LONGEST_HEADER,
        max_field_size=LONGEST_HEADER,
        shutdown_timeout=_GRACE,
    )

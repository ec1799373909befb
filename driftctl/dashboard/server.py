"""Starting the dashboard, or getting a new link from one that is running."""

import asyncio
import logging
import socket
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from driftctl.dashboard import login_links
from driftctl.dashboard.auth import Keys
from driftctl.dashboard.login_links import LinkRequest, Links
from driftctl.dashboard.project_summary import store_id
from driftctl.dashboard.routes import Routes
from driftctl.dashboard.state import DashboardState
from driftctl.system import local_http
from driftctl.views.terminal import Terminal

_BROWSER_TIMEOUT = 3.0


def run(terminal: Terminal, port: int, store: Path | None, *, opens_browser: bool, as_json: bool) -> None:
    request = LinkRequest(str(store) if store else None, opens_browser and login_links.has_browser())

    def announce(links: Links, message: str, browser_timeout: float = 0) -> None:
        terminal.announce(links.printed, as_json=as_json)
        terminal.say(message)
        if links.for_browser:
            login_links.open_browser(links.for_browser, browser_timeout)

    if port and (links := login_links.request_links(port, request)):
        announce(links, "The dashboard is already running. This new link to it works once.", _BROWSER_TIMEOUT)
        return
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # It logs malformed requests, with any key in them.
    asyncio.run(_serve(local_http.listen(port), request, announce))


async def _serve(listener: socket.socket, first: LinkRequest, announce: Callable[[Links, str], None]) -> None:
    port, url = listener.getsockname()[1], local_http.url_of(listener)
    state, keys = DashboardState(), Keys(port)

    def issue_links(request: LinkRequest) -> Links:
        project = store_id(Path(request.store)) if request.store else None
        if request.store:
            state.named_stores.add(Path(request.store))
        for_browser = f"{url}/?key={keys.issue(project, is_exposed=True)}" if request.opens_browser else None
        return Links(f"{url}/?key={keys.issue(project)}", for_browser)

    application = Routes(state, keys, port).application()
    # The limit on a header is raised for the cookies of other local servers.
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, max_field_size=1 << 17)
    message = f"The link works once. For another: `driftctl dashboard --port {port}`. Ctrl-C stops."
    async with login_links.serve_links(port, issue_links):
        await local_http.serve(runner, listener, lambda: announce(issue_links(first), message))

"""Starting the dashboard, or getting a new link from the one that runs."""

import asyncio
import logging
import socket
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from driftctl.dashboard import login_links
from driftctl.dashboard.auth import Keys
from driftctl.dashboard.login_links import LinkRequest, Links
from driftctl.dashboard.project_summary import id_of
from driftctl.dashboard.routes import Routes
from driftctl.dashboard.state import DashboardState
from driftctl.system import local_http
from driftctl.views.terminal import Terminal

_BROWSER_START = 3.0


def run(terminal: Terminal, port: int, store: Path | None, *, opens_browser: bool, as_json: bool) -> None:
    wish = LinkRequest(str(store) if store else None, opens_browser and login_links.has_browser())
    if port and (granted := login_links.ask_running(port, wish)):
        terminal.announce(granted.printed, as_json=as_json)
        terminal.say("The dashboard is already running. This is a new link to it, which works once.")
        if granted.for_browser:
            login_links.open_browser(granted.for_browser).join(_BROWSER_START)
        return

    def on_ready(granted: Links, port: int) -> None:
        terminal.announce(granted.printed, as_json=as_json)
        terminal.say(f"The link works once. For another: `driftctl dashboard --port {port}`. Ctrl-C stops.")
        if granted.for_browser:
            login_links.open_browser(granted.for_browser)

    # aiohttp logs a request that it cannot parse, with any key in it.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    asyncio.run(_serve(local_http.listen(port), wish, on_ready))


async def _serve(listener: socket.socket, first: LinkRequest, on_ready: Callable[[Links, int], None]) -> None:
    port, url = listener.getsockname()[1], local_http.url_of(listener)
    board, keys = DashboardState(), Keys(port)

    def grant(wish: LinkRequest) -> Links:
        project = None
        if wish.store:
            board.elsewhere.add(Path(wish.store))
            project = id_of(Path(wish.store))
        for_browser = f"{url}/?key={keys.issue(project, is_exposed=True)}" if wish.opens_browser else None
        return Links(f"{url}/?key={keys.issue(project)}", for_browser)

    # The limit on a header is raised for the cookies of other local servers.
    runner = web.AppRunner(
        Routes(board, keys, port).application(), access_log=None, shutdown_timeout=1, max_field_size=1 << 17
    )
    async with login_links.answering(port, grant):
        await local_http.serve(runner, listener, lambda: on_ready(grant(first), port))

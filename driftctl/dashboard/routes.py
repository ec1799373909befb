"""The page, the stream that keeps it up to date, a step's diffs, and the buttons."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from driftctl.dashboard import project_detail, render, runs
from driftctl.dashboard.auth import PROTOCOL, Keys, add_headers, gate, has_cookie
from driftctl.dashboard.background_value import explain, in_thread
from driftctl.dashboard.render import View, draw_diffs, parts
from driftctl.dashboard.state import DashboardState
from driftctl.guard.brake.target import BrakeTarget
from driftctl.report.jinja_env import visible
from driftctl.storage import approvals
from driftctl.system.errors import DriftError

_BEAT = 5.0
"""Seconds between signs of life, in both directions."""
_Action = Callable[[BrakeTarget, str], object]
_ACTIONS: dict[str, _Action] = {
    "approve": lambda site, call: approvals.answer(site.location, call, approvals.Answer.APPROVED),
    "deny": lambda site, call: approvals.answer(site.location, call, approvals.Answer.DENIED),
    "dismiss": project_detail.dismiss,
    "mistaken": runs.mark_mistaken,
    "unmark": runs.unmark,
    "acknowledge": runs.acknowledge,
}


class Routes:
    def __init__(self, board: DashboardState, keys: Keys, port: int) -> None:
        self._board, self._keys, self._port = board, keys, port
        self._sockets: set[web.WebSocketResponse] = set()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[gate(self._keys), _explained])
        app.router.add_get("/", self._page, allow_head=False)
        app.router.add_get("/live", self._live)
        app.router.add_get("/signed-in", self._signed_in)
        app.router.add_get("/diffs", self._diffs)
        for name, action in _ACTIONS.items():
            app.router.add_post(f"/{name}", partial(self._act, action))
        app.on_response_prepare.append(add_headers)
        app.on_shutdown.append(self._hang_up)
        return app

    async def _page(self, request: web.Request) -> web.Response:
        keys = self._keys
        peer = request.get_extra_info("peername")
        # A browser may load a link while it is still being pasted, and throw the page away.
        is_meant = "key" in request.query and "Sec-Purpose" not in request.headers
        if is_meant and peer and (link := keys.redeem(request.query["key"], peer[1])):
            view = View(link.project)
            async with aclosing(self._board.scenes(view)) as scenes:
                response = _html(render.signed_in(keys.page_key, view, parts(await anext(scenes))))
            response.set_cookie(keys.cookie_name, keys.cookie, httponly=True, samesite="Strict")
            return response
        if has_cookie(request, keys):
            return _html(render.empty())
        return _html(render.signed_out(self._port), status=403)

    async def _signed_in(self, request: web.Request) -> web.Response:
        """A WebSocket that fails does not say why, so the page asks here."""
        return web.Response(status=204)

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        """A WebSocket: a hidden tab's timers are slowed, and six plain streams use up a browser's connections."""
        socket = web.WebSocketResponse(protocols=[PROTOCOL], heartbeat=_BEAT * 2, compress=False, timeout=1)
        await socket.prepare(request)
        self._sockets.add(socket)
        sending = asyncio.create_task(self._send_changes(socket, View.from_query(request.query)))
        try:
            async for _ in socket:
                pass
        finally:
            sending.cancel()
            self._sockets.discard(socket)
        return socket

    async def _send_changes(self, socket: web.WebSocketResponse, view: View) -> None:
        shown, sent, sent_at = None, dict[str, str](), 0.0
        with suppress(ConnectionError):
            async with aclosing(self._board.scenes(view)) as scenes:
                async for scene in scenes:
                    latest = sent if scene == shown else parts(scene)
                    changed = {name: html for name, html in latest.items() if html != sent.get(name)}
                    shown, sent = scene, latest
                    if changed or time.monotonic() - sent_at > _BEAT:
                        sent_at = time.monotonic()
                        await socket.send_json(changed)

    async def _hang_up(self, app: web.Application) -> None:
        await asyncio.gather(*(socket.close() for socket in self._sockets))

    async def _diffs(self, request: web.Request) -> web.Response:
        view = View.from_query(request.query)
        location, drawn = self._board.site(view.project).location, self._board.drawn(view)
        report = drawn.detail.report if drawn else None
        steps = [it for it in report.steps if str(it.node.step) == request.query.get("step")] if report else []
        if not report or not steps:
            raise DriftError("That step is no longer on the page.")
        return _html(await in_thread(lambda: draw_diffs(report, project_detail.with_diffs(location, steps[0]))))

    async def _act(self, action: _Action, request: web.Request) -> web.Response:
        project = request.query.get("project")
        try:
            await in_thread(partial(action, self._board.site(project), request.query.get("subject", "")))
        finally:
            self._board.look_again(project)
        return web.Response(status=204)


@web.middleware
async def _explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except Exception as error:
        return web.Response(status=409 if isinstance(error, DriftError) else 500, text=visible(explain(error)))


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(status=status, text=text, content_type="text/html")

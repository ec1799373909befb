"""The dashboard's routes: the page, its live updates, an opened step or prompt, and the buttons' actions."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from driftctl.dashboard import project_detail, render, runs
from driftctl.dashboard.auth import PROTOCOL, Keys, add_headers, auth_middleware, has_cookie
from driftctl.dashboard.background_value import error_text, run_in_thread
from driftctl.dashboard.render import render_diffs, render_parts, render_story
from driftctl.dashboard.state import DashboardState
from driftctl.dashboard.view import View
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback
from driftctl.project.project import Project
from driftctl.report.jinja_env import escape_invisible
from driftctl.report.prompt_list import PromptQuery, prompt_page
from driftctl.report.prompt_story import prompt_story
from driftctl.report.steps import with_diffs
from driftctl.storage import approvals
from driftctl.system.errors import DriftError

_PING_INTERVAL = 5.0
_Action = Callable[[BrakeTarget, str], object]
_ACTIONS: dict[str, _Action] = {
    "approve": lambda target, call: approvals.answer(target.location, call, approvals.Answer.APPROVED),
    "deny": lambda target, call: approvals.answer(target.location, call, approvals.Answer.DENIED),
    "dismiss": project_detail.dismiss,
    "undismiss": partial(project_detail.dismiss, undo=True),
    "mistaken": partial(runs.give_feedback, feedback=Feedback.MISTAKEN),
    "unmark": partial(runs.give_feedback, feedback=None),
    "acknowledge": runs.acknowledge,
}


class Routes:
    def __init__(self, state: DashboardState, keys: Keys, port: int) -> None:
        self._state, self._keys, self._port = state, keys, port
        self._sockets: set[web.WebSocketResponse] = set()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[auth_middleware(self._keys), _error_middleware])
        app.router.add_get("/", self._page, allow_head=False)
        app.router.add_get("/live", self._live)
        app.router.add_get("/signed-in", self._signed_in)
        app.router.add_get("/diffs", self._diffs)
        app.router.add_get("/story", self._story)
        for name, action in _ACTIONS.items():
            app.router.add_post(f"/{name}", partial(self._run_action, action))
        app.on_response_prepare.append(add_headers)
        app.on_shutdown.append(self._close_sockets)
        return app

    async def _page(self, request: web.Request) -> web.Response:
        keys = self._keys
        peer = request.get_extra_info("peername")
        # A browser may prefetch a link while it is being pasted, which must not use up the key.
        is_sign_in = "key" in request.query and "Sec-Purpose" not in request.headers
        if is_sign_in and peer and (link := keys.redeem(request.query["key"], peer[1])):
            async with aclosing(self._state.page_updates(View(link.project))) as page_updates:
                response = _html(render.frame(keys.page_key, await anext(page_updates)))
            response.set_cookie(keys.cookie_name, keys.cookie, httponly=True, samesite="Strict")
            return response
        if has_cookie(request, keys):
            return _html(render.frame())
        return _html(render.signed_out(self._port), status=403)

    async def _signed_in(self, request: web.Request) -> web.Response:
        """Tell the page whether it is signed in, because a failed WebSocket gives no reason."""
        return web.Response(status=204)

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        """Send updates over a WebSocket. Hidden tabs poll slowly, and browsers allow only six HTTP streams."""
        socket = web.WebSocketResponse(protocols=[PROTOCOL], heartbeat=_PING_INTERVAL * 2, compress=False, timeout=1)
        await socket.prepare(request)
        self._sockets.add(socket)
        sender = asyncio.create_task(self._send_changes(socket, View.from_query(request.query)))
        try:
            async for _ in socket:
                pass
        finally:
            sender.cancel()
            self._sockets.discard(socket)
        return socket

    async def _send_changes(self, socket: web.WebSocketResponse, view: View) -> None:
        shown, sent, sent_at = None, dict[str, str](), 0.0
        with suppress(ConnectionError):
            async with aclosing(self._state.page_updates(view)) as page_updates:
                async for page in page_updates:
                    latest = sent if page == shown else render_parts(page)
                    changed = {name: html for name, html in latest.items() if html != sent.get(name)}
                    shown, sent = page, latest
                    if changed or time.monotonic() - sent_at > _PING_INTERVAL:
                        sent_at = time.monotonic()
                        await socket.send_json(changed)

    async def _close_sockets(self, app: web.Application) -> None:
        await asyncio.gather(*(socket.close() for socket in self._sockets))

    async def _diffs(self, request: web.Request) -> web.Response:
        view = View.from_query(request.query)
        summary, location = self._state.project(view.project)
        steps = [it for it in self._state.shown_steps(view) if str(it.node.step) == request.query.get("step")]
        if not steps:
            raise DriftError("That step is no longer on the page.")

        def read(project: Project) -> str:
            return render_diffs(summary, with_diffs(project, steps[0]))

        return _html(await run_in_thread(partial(project_detail.read_now, location, read)))

    async def _story(self, request: web.Request) -> web.Response:
        view = View.from_query(request.query)
        summary, location = self._state.project(view.project)

        def read(project: Project) -> str:
            (listed,) = prompt_page(project, PromptQuery(1, prompt=view.prompt or 0)).prompts
            return render_story(summary, prompt_story(project, listed))

        return _html(await run_in_thread(partial(project_detail.read_now, location, read)))

    async def _run_action(self, action: _Action, request: web.Request) -> web.Response:
        project = request.query.get("project")
        try:
            await run_in_thread(partial(action, self._state.target(project), request.query.get("subject", "")))
        finally:
            self._state.refresh_now(project)
        return web.Response(status=204)


@web.middleware
async def _error_middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except Exception as error:
        return web.Response(
            status=409 if isinstance(error, DriftError) else 500, text=escape_invisible(error_text(error))
        )


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(status=status, text=text, content_type="text/html")

"""The state that open pages show. The stores are polled every second, and only while a page is open."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from driftctl.dashboard import project_detail, project_summary
from driftctl.dashboard.background_value import BackgroundValue
from driftctl.dashboard.project_summary import ProjectSummary
from driftctl.dashboard.render import PageModel, RenderedDetail, View, render_detail
from driftctl.guard.brake.target import BrakeTarget
from driftctl.storage import approvals
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_POLL_INTERVAL, _FULL_SCAN_INTERVAL = 1.0, 15.0
"""Seconds between polls of the stores in use, and of all stores."""
_FIRST_LOAD_TIMEOUT = 0.5
"""Seconds that a new page waits for its data, so that it does not flash a loading message."""
_MAX_CACHED_VIEWS = 4
"""Views that no page shows are kept for a user who navigates back."""


@dataclass
class _Store:
    store_dir: Path
    brake: str | None
    loader: BackgroundValue[ProjectSummary]
    quick_stamp: object = None

    @property
    def summary(self) -> ProjectSummary:
        summary = self.loader.value or ProjectSummary(self.store_dir)
        return replace(summary, error=self.loader.error) if self.loader.error else summary


class DashboardState:
    def __init__(self) -> None:
        self.named_stores: set[Path] = set()
        """Stores that were named with --store."""
        self._stores: dict[str, _Store] = {}
        self._details: dict[View, BackgroundValue[RenderedDetail]] = {}
        self._pages: Counter[View] = Counter()
        self._held: list[tuple[ProjectSummary, approvals.HeldCall]] = []
        self._next_full_scan = 0.0
        self._changed = asyncio.Event()
        self._poller: asyncio.Task[None] | None = None

    async def page_updates(self, view: View) -> AsyncGenerator[PageModel, None]:
        """Yield the page's model at least once a second. The page counts as open until the generator is closed."""
        self._pages[view] += 1
        try:
            await self._wait_for_first_load(view)
            self._poller = self._poller or asyncio.create_task(self._poll_loop())
            while True:
                changed = self._changed
                yield self._page_model(view)
                await changed.wait()
        finally:
            self._pages -= Counter([view])

    def target(self, project: str | None) -> BrakeTarget:
        if not (store := self._stores.get(project or "")) or not (target := store.summary.target):
            raise DriftError("That project's store is gone, or cannot be read.")
        return target

    def rendered(self, view: View) -> RenderedDetail | None:
        return loader.value if (loader := self._details.get(view)) else None

    def refresh_now(self, project: str | None) -> None:
        """Reload a project without the usual cooldown, so that the user sees the result of an action at once."""
        for view, loader in self._details.items():
            if view.project == project:
                loader.expire()
        if store := self._stores.get(project or ""):
            store.loader.expire()
        self._poll()

    async def _wait_for_first_load(self, view: View) -> None:
        self._poll()
        if tasks := [it.loader.task for it in self._stores.values() if it.loader.task]:
            await asyncio.wait(tasks, timeout=_FIRST_LOAD_TIMEOUT)
        self._poll()
        if (loader := self._details.get(view)) and loader.task:
            await asyncio.wait([loader.task], timeout=_FIRST_LOAD_TIMEOUT)

    async def _poll_loop(self) -> None:
        noted_at: dict[Path, float] = {}
        try:
            while self._pages:
                self._poll()
                for _, location in self._live_projects():
                    if abs(time.time() - noted_at.get(location.store, 0)) > approvals.HEARTBEAT_TIMEOUT / 3:
                        noted_at[location.store] = time.time()
                        approvals.record_heartbeat(location)
                await asyncio.sleep(_POLL_INTERVAL)
        finally:
            self._poller = None

    def _poll(self) -> None:
        is_full_scan = time.monotonic() > self._next_full_scan
        if is_full_scan:
            self._next_full_scan = time.monotonic() + _FULL_SCAN_INTERVAL
        known = {} if is_full_scan else {it.store_dir: it for it in self._stores.values()}
        stores = {}
        for store_dir, brake in project_summary.find_stores(self.named_stores, known).items():
            key = project_summary.store_id(store_dir)
            stores[key] = self._stores.get(key) or _Store(store_dir, brake, BackgroundValue(self._notify_pages))
            self._poll_store(stores[key], [it for it in self._pages if it.project == key], is_full_scan=is_full_scan)
        self._stores = stores
        for view in [it for it in self._details if it not in self._pages][:-_MAX_CACHED_VIEWS]:
            del self._details[view]
        self._held = []
        for summary, location in self._live_projects():
            with suppress(OSError):
                self._held += [(summary, call) for call in approvals.held_calls(location)]
        self._notify_pages()

    def _poll_store(self, store: _Store, views: list[View], *, is_full_scan: bool) -> None:
        summary, quick_stamp = store.summary, project_summary.quick_stamp(store.store_dir)
        # A silent run and an unread stop expire with time, even if no file changes.
        can_expire = summary.runs.running or summary.runs.unread or summary.error
        is_outdated = quick_stamp != store.quick_stamp or store.loader.is_stale
        if not (is_full_scan or views or can_expire or store.brake or is_outdated):
            return
        store.quick_stamp, stamp = quick_stamp, project_summary.full_stamp(summary)
        age = self._next_full_scan if can_expire else None
        store.loader.refresh((stamp, age), partial(project_summary.summarize, store.store_dir, store.brake))
        if not (location := summary.location) or not summary.last_step:
            return
        for view in views:
            loader = self._details.setdefault(view, BackgroundValue(self._notify_pages))
            if loader.value and loader.value.detail.backlog and not (loader.task or loader.error):
                loader.expire()
            work = partial(_load, location, view, summary.options, loader.value)
            loader.refresh((stamp, project_detail.goal_stamp(location)), work)

    def _live_projects(self) -> list[tuple[ProjectSummary, Location]]:
        summaries = (it.summary for it in self._stores.values())
        return [(it, it.location) for it in summaries if it.location and not it.is_replay]

    def _notify_pages(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _page_model(self, view: View) -> PageModel:
        loader = self._details.get(view)
        projects = sorted((it.summary for it in self._stores.values()), key=lambda it: (-it.last_active, it.store_dir))
        held = sorted(self._held, key=lambda it: it[1].since)
        return PageModel(view, projects, held, self.rendered(view), loader.error if loader else None)


def _load(location: Location, view: View, options: tuple[str, ...], last: RenderedDetail | None) -> RenderedDetail:
    """Load and render a project's detail. While new steps are being analyzed, keep the previous report."""
    detail = project_detail.load_detail(location, view.step_filter, options)
    if last and detail.backlog:
        return replace(last, detail=replace(last.detail, backlog=detail.backlog))
    return last if last and last.detail == detail else render_detail(detail)

"""The state that open pages show. The stores are polled every second, and only while a page is open."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from driftctl.dashboard import project_detail, project_summary
from driftctl.dashboard.background_value import BackgroundValue
from driftctl.dashboard.project_detail import Loaded
from driftctl.dashboard.project_summary import ProjectSummary
from driftctl.dashboard.render import PageModel, PromptSource, RenderedSteps, render_steps
from driftctl.dashboard.view import View
from driftctl.guard.brake.target import BrakeTarget
from driftctl.project.project import Project
from driftctl.report.prompt_list import PromptPage, PromptQuery, prompt_page
from driftctl.report.steps import ReportedStep, StepFilter, build_timeline
from driftctl.storage import approvals
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_POLL_INTERVAL, _FULL_SCAN_INTERVAL = 1.0, 15.0
"""Seconds between polls of the stores in use, and of all stores."""
_FIRST_LOAD_TIMEOUT = 0.5
"""Seconds that a new page waits for its data, so that it does not flash a loading message."""
_MAX_CACHED_VIEWS = 4
"""Views that no page shows are kept for a user who navigates back."""
_MAX_STEPS = 500

T = TypeVar("T")


@dataclass
class _Store:
    store_dir: Path
    brake: str | None
    loader: BackgroundValue[ProjectSummary]
    quick_stamp: object = None
    prompts: dict[PromptQuery, BackgroundValue[Loaded[PromptPage]]] = field(default_factory=dict)
    steps: dict[StepFilter, BackgroundValue[Loaded[RenderedSteps]]] = field(default_factory=dict)

    @property
    def summary(self) -> ProjectSummary:
        summary = self.loader.value or ProjectSummary(self.store_dir)
        return replace(summary, error=self.loader.error) if self.loader.error else summary

    def listed(self, query: PromptQuery) -> tuple[Loaded[PromptPage] | None, str | None]:
        """Return a list and its error. The one before stands in while it loads, so that the page does not go blank."""
        loader = self.prompts.get(query)
        if loader and (loader.value or loader.error):
            return loader.value, loader.error
        others = (it for key, it in self.prompts.items() if (key.session, key.prompt) == (query.session, query.prompt))
        return next((it.value for it in reversed(list(others)) if it.value), None), None


class DashboardState:
    def __init__(self) -> None:
        self.named_stores: set[Path] = set()
        """Stores that were named with --store."""
        self._stores: dict[str, _Store] = {}
        self._closed: list[View] = []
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
            self._closed = [*(it for it in self._closed if it != view), view][-_MAX_CACHED_VIEWS:]

    def target(self, project: str | None) -> BrakeTarget:
        if not (store := self._stores.get(project or "")) or not (target := store.summary.target):
            raise DriftError("That project's store is gone, or cannot be read.")
        return target

    def project(self, project: str | None) -> tuple[ProjectSummary, Location]:
        location = self.target(project).location
        return self._stores[project or ""].summary, location

    def shown_steps(self, view: View) -> Sequence[ReportedStep]:
        loader = self._steps_loader(view)
        return loader.value.value.timeline.steps if loader and loader.value and loader.value.value else ()

    def refresh_now(self, project: str | None) -> None:
        """Reload a project without the usual cooldown, so that the user sees the result of an action at once."""
        if store := self._stores.get(project or ""):
            loaders: list[BackgroundValue[Any]] = [store.loader, *store.prompts.values(), *store.steps.values()]
            for loader in loaders:
                loader.expire()
        self._poll()

    def _steps_loader(self, view: View) -> BackgroundValue[Loaded[RenderedSteps]] | None:
        return store.steps.get(view.step_filter) if (store := self._stores.get(view.project or "")) else None

    def _sources(self, view: View) -> list[_Store]:
        """Return the stores whose prompts a page lists."""
        if key := view.project or view.only:
            store = self._stores.get(key)
            return [store] if store and store.summary.location and store.summary.last_step else []
        stores = [it for it in self._stores.values() if it.summary.last_prompt and it.summary.last_step]
        stores.sort(key=lambda it: -(it.summary.last_prompt or 0))
        # Unfiltered, a project further back than this has no prompt among the latest.
        return stores if view.text or view.state else stores[: view.limit + 1]

    async def _wait_for_first_load(self, view: View) -> None:
        self._poll()
        if tasks := [it.loader.task for it in self._stores.values() if it.loader.task]:
            await asyncio.wait(tasks, timeout=_FIRST_LOAD_TIMEOUT)
        self._poll()
        lists = (it.prompts.get(view.query) for it in self._sources(view))
        if tasks := [it.task for it in lists if it and it.task]:
            await asyncio.wait(tasks, timeout=_FIRST_LOAD_TIMEOUT)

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
        self._stores = stores
        listed_in = {view: {it.store_dir for it in self._sources(view)} for view in self._pages}
        for key, store in stores.items():
            views = [view for view, sources in listed_in.items() if store.store_dir in sources]
            self._poll_store(store, views, is_urgent=is_full_scan or any(it.project == key for it in self._pages))
        self._held = []
        for summary, location in self._live_projects():
            with suppress(OSError):
                self._held += [(summary, call) for call in approvals.held_calls(location)]
        self._notify_pages()

    def _poll_store(self, store: _Store, views: list[View], *, is_urgent: bool) -> None:
        kept = [*self._pages, *self._closed]
        store.prompts = {key: it for key, it in store.prompts.items() if any(key == view.query for view in kept)}
        store.steps = {key: it for key, it in store.steps.items() if it in map(self._steps_loader, kept)}
        # The steps wait for the prompts, so a list that has arrived starts a poll.
        lists = {it: store.prompts.setdefault(it.query, BackgroundValue(self._poll)) for it in views}
        summary, quick_stamp = store.summary, project_summary.quick_stamp(store.store_dir)
        # A silent run and an unread stop expire with time, even if no file changes.
        can_expire = summary.runs.running or summary.runs.unread or summary.error
        is_outdated = quick_stamp != store.quick_stamp or store.loader.is_stale
        if not (is_urgent or can_expire or store.brake or is_outdated or any(map(_is_due, lists.values()))):
            return
        store.quick_stamp, stamp = quick_stamp, project_summary.full_stamp(summary)
        age = self._next_full_scan if can_expire else None
        store.loader.refresh((stamp, age), partial(project_summary.summarize, store.store_dir, store.brake))
        if not (location := summary.location) or not views:
            return
        stamp = stamp, project_detail.goal_stamp(location)
        for view, prompts in lists.items():
            _refresh(prompts, (stamp, len(summary.runs.running)), location, partial(prompt_page, query=view.query))
            if view.project and (prompts.error or (prompts.value and prompts.value.value)):
                steps = store.steps.setdefault(view.step_filter, BackgroundValue(self._notify_pages))
                _refresh(steps, stamp, location, partial(_read_steps, summary, view, steps.value))

    def _live_projects(self) -> list[tuple[ProjectSummary, Location]]:
        summaries = (it.summary for it in self._stores.values())
        return [(it, it.location) for it in summaries if it.location and not it.is_replay]

    def _notify_pages(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _page_model(self, view: View) -> PageModel:
        summaries = project_summary.with_labels([it.summary for it in self._stores.values()])
        projects = {it.store_dir: it for it in sorted(summaries, key=lambda it: (-it.last_active, it.store_dir))}
        held = [(projects[project.store_dir], call) for project, call in sorted(self._held, key=lambda it: it[1].since)]
        sources = [PromptSource(projects[it.store_dir], *it.listed(view.query)) for it in self._sources(view)]
        steps = self._steps_loader(view)
        loaded, error = (steps.value, steps.error) if steps else (None, None)
        return PageModel(view, list(projects.values()), held, sources, loaded, error)


def _is_due(loader: BackgroundValue[Loaded[Any]]) -> bool:
    return loader.is_stale or bool(loader.value and loader.value.backlog)


def _refresh(
    loader: BackgroundValue[Loaded[T]], stamp: object, location: Location, read: Callable[[Project], T]
) -> None:
    """While new steps are being analyzed, keep the previous value, and go on without a cooldown."""
    last = loader.value

    def work() -> Loaded[T]:
        loaded = project_detail.load(location, read)
        if last and loaded.backlog:
            return replace(last, backlog=loaded.backlog)
        return last if last and last == loaded else loaded

    if last and last.backlog and not (loader.task or loader.error):
        loader.expire()
    loader.refresh(stamp, work)


def _read_steps(
    summary: ProjectSummary, view: View, last: Loaded[RenderedSteps] | None, project: Project
) -> RenderedSteps:
    timeline = build_timeline(project, view.step_filter, _MAX_STEPS)
    previous = last.value if last else None
    return previous if previous and previous.timeline == timeline else render_steps(summary, view, timeline)

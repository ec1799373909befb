"""What the open pages show. While there is one, the stores are looked at every second; otherwise nothing runs."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from driftctl.dashboard import project_detail, project_summary
from driftctl.dashboard.background_value import BackgroundValue
from driftctl.dashboard.project_detail import Choice
from driftctl.dashboard.project_summary import ProjectSummary
from driftctl.dashboard.render import Drawn, PageModel, View, draw
from driftctl.guard.brake.target import BrakeTarget
from driftctl.storage import approvals
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_TICK, _SWEEP = 1.0, 15.0
"""Seconds between looks at what is in use, and at everything."""
_PATIENCE = 0.5
"""Seconds for which a new page waits for a reading, so as not to flash that it is loading."""
_KEPT = 4
"""Views that no page shows any more, for the one that comes back to them."""


@dataclass
class _Store:
    folder: Path
    brake: str | None
    reading: BackgroundValue[ProjectSummary]
    pulse: object = None

    @property
    def glance(self) -> ProjectSummary:
        found = self.reading.value or ProjectSummary(self.folder)
        return replace(found, problem=self.reading.problem) if self.reading.problem else found


class DashboardState:
    def __init__(self) -> None:
        self.elsewhere: set[Path] = set()
        """Stores that were named with --store."""
        self._stores: dict[str, _Store] = {}
        self._details: dict[View, BackgroundValue[Drawn]] = {}
        self._pages: Counter[View] = Counter()
        self._held: list[tuple[ProjectSummary, approvals.HeldCall]] = []
        self._sweep_at = 0.0
        self._news = asyncio.Event()
        self._ticker: asyncio.Task[None] | None = None

    async def scenes(self, view: View) -> AsyncGenerator[PageModel, None]:
        """At least one a second. Someone counts as watching for as long as they are taken."""
        self._pages[view] += 1
        try:
            await self._settle(view)
            self._ticker = self._ticker or asyncio.create_task(self._tick())
            while True:
                news = self._news
                yield self._scene(view)
                await news.wait()
        finally:
            self._pages -= Counter([view])

    def site(self, project: str | None) -> BrakeTarget:
        if not (found := self._stores.get(project or "")) or not (site := found.glance.site):
            raise DriftError("That project's store is gone, or cannot be read.")
        return site

    def drawn(self, view: View) -> Drawn | None:
        return reading.value if (reading := self._details.get(view)) else None

    def look_again(self, project: str | None) -> None:
        """After the user has changed something, which they expect to see at once."""
        for view, reading in self._details.items():
            if view.project == project:
                reading.expire()
        if found := self._stores.get(project or ""):
            found.reading.expire()
        self._look()

    async def _settle(self, view: View) -> None:
        self._look()
        if tasks := [it.reading.task for it in self._stores.values() if it.reading.task]:
            await asyncio.wait(tasks, timeout=_PATIENCE)
        self._look()
        if (reading := self._details.get(view)) and reading.task:
            await asyncio.wait([reading.task], timeout=_PATIENCE)

    async def _tick(self) -> None:
        noted: dict[Path, float] = {}
        try:
            while self._pages:
                self._look()
                for _, location in self._live():
                    if abs(time.time() - noted.get(location.store, 0)) > approvals.WATCHED_FOR / 3:
                        noted[location.store] = time.time()
                        approvals.note_watcher(location)
                await asyncio.sleep(_TICK)
        finally:
            self._ticker = None

    def _look(self) -> None:
        is_sweep = time.monotonic() > self._sweep_at
        if is_sweep:
            self._sweep_at = time.monotonic() + _SWEEP
        known = {} if is_sweep else {it.folder: it for it in self._stores.values()}
        stores = {}
        for folder, brake in project_summary.folders(self.elsewhere, known).items():
            key = project_summary.id_of(folder)
            stores[key] = self._stores.get(key) or _Store(folder, brake, BackgroundValue(self._tell))
            self._look_at(stores[key], [it for it in self._pages if it.project == key], is_sweep=is_sweep)
        self._stores = stores
        for view in [it for it in self._details if it not in self._pages][:-_KEPT]:
            del self._details[view]
        self._held = [(glance, call) for glance, location in self._live() for call in _held_calls(location)]
        self._tell()

    def _look_at(self, found: _Store, views: list[View], *, is_sweep: bool) -> None:
        glance, pulse = found.glance, project_summary.quick_stamp(found.folder)
        # Time alone ends a run that has gone silent, and makes a stop old news.
        is_ageing = glance.tasks.running or glance.tasks.news or glance.problem
        if not (is_sweep or views or is_ageing or found.brake or pulse != found.pulse or found.reading.is_behind):
            return
        found.pulse, stamp = pulse, project_summary.stamp(glance)
        age = self._sweep_at if is_ageing else None
        found.reading.refresh((stamp, age), partial(project_summary.glance, found.folder, found.brake))
        for view in views:
            if glance.location and glance.last:
                self._refresh(view, glance.location, glance.options, stamp)

    def _refresh(self, view: View, location: Location, options: tuple[str, ...], stamp: object) -> None:
        reading = self._details.setdefault(view, BackgroundValue(self._tell))
        if reading.value and reading.value.detail.backlog and not (reading.task or reading.problem):
            reading.expire()
        work = partial(_read, location, view.choice, options, reading.value)
        reading.refresh((stamp, project_detail.goal_stamp(location)), work)

    def _live(self) -> list[tuple[ProjectSummary, Location]]:
        every = (it.glance for it in self._stores.values())
        return [(it, it.location) for it in every if it.location and not it.is_replay]

    def _tell(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def _scene(self, view: View) -> PageModel:
        reading = self._details.get(view)
        return PageModel(
            view,
            sorted((it.glance for it in self._stores.values()), key=lambda it: (-it.active, it.folder)),
            sorted(self._held, key=lambda it: it[1].since),
            self.drawn(view),
            reading.problem if reading else None,
        )


def _held_calls(location: Location) -> list[approvals.HeldCall]:
    try:
        return approvals.held_calls(location)
    except OSError:
        return []


def _read(location: Location, choice: Choice, options: tuple[str, ...], before: Drawn | None) -> Drawn:
    """While new steps are analysed, the page keeps the report that it has."""
    detail = project_detail.detail(location, choice, options)
    if before and detail.backlog:
        return replace(before, detail=replace(before.detail, backlog=detail.backlog))
    return before if before and before.detail == detail else draw(detail)

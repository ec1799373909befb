"""`watch`: a snapshot whenever the files have changed and then gone still."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from driftctl.config import files
from driftctl.config.settings import Settings
from driftctl.drift.analyzer import catch_up
from driftctl.drift.findings import findings_since, presented
from driftctl.model.findings import Finding, Standing
from driftctl.project.inotify_detector import WatchingLookout
from driftctl.project.open import Resident, opened
from driftctl.project.project import Project
from driftctl.record.snapshot import Occasion, Snapshot, snapshot
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError, Healed
from driftctl.system.reporter import Observer

_LOOKS_IN_A_QUIET = 4
_LONGEST_STIR = 30
"""Times the quiet. A file that is never still must not keep the others from being recorded."""


@dataclass(frozen=True)
class Update:
    snapshot: Snapshot | None
    """None if the findings are about steps that another process recorded."""
    findings: Sequence[Finding]


def watch(
    location: Location, occasion: Occasion, observer: Observer, on_ready: Callable[[], None]
) -> Generator[Update, None, None]:
    """It ends only when the project is gone. After the first snapshot, any other failure only warns."""
    lookout = WatchingLookout(location)
    with closing(lookout), closing(Resident(location, lookout)):
        settings = files.load(location.root, observer).settings
        with opened(location, settings, observer, create=True) as project:
            first = snapshot(project, occasion)
        on_ready()
        yield Update(first, first.findings)
        vigil = _Vigil(lookout, occasion, first)
        while location.root.is_dir() and location.has_store:
            began = time.monotonic()
            try:
                settings = files.load(location.root, observer).settings
                with opened(location, settings, observer, writes=True) as project:
                    update = vigil.turn(project)
                if update:
                    yield update
            except Healed:
                pass
            except (DriftError, OSError) as error:
                if location.root.is_dir():
                    observer.warn(f"Nothing is being recorded just now. {error}")
            time.sleep(_pause(settings, time.monotonic() - began if lookout.why_scanning else 0))
    raise DriftError(f"{location.store if location.root.is_dir() else location.root} is gone, so the watch has ended.")


def _pause(settings: Settings, scanning: float) -> float:
    """Where every look is a scan, most of the time is still spent asleep."""
    return max(0.02, min(1.0, settings.watch_quiet / _LOOKS_IN_A_QUIET), 4 * scanning)


class _Vigil:
    def __init__(self, lookout: WatchingLookout, occasion: Occasion, first: Snapshot) -> None:
        self._lookout = lookout
        self._occasion = occasion
        self._stamps: dict[str, int] = {}
        self._stirred_at = self._first_stirred_at = 0.0
        self._reported_step = first.step - first.created
        self._reported = {it.id for it in first.findings}

    def turn(self, project: Project) -> Update | None:
        with project.locked():
            stamps = self._lookout.stirrings(project.index, project.settings)
        now, quiet = time.monotonic(), project.settings.watch_quiet
        if not self._stamps:
            self._first_stirred_at = now
        if stamps != self._stamps:
            self._stamps, self._stirred_at = stamps, now
        taken = None
        if stamps and (now - self._stirred_at >= quiet or now - self._first_stirred_at >= _LONGEST_STIR * quiet):
            taken = snapshot(project, self._occasion)
            self._stamps = {}
        findings = self._news(project)
        made = taken if taken and taken.created else None
        return Update(made, findings) if made or findings else None

    def _news(self, project: Project) -> list[Finding]:
        if (last := project.last_step()) == self._reported_step:
            return []
        catch_up(project)
        found = presented(project, findings_since(project, self._reported_step + 1))
        news = [it for it in found if it.state is Standing.OPEN and it.id not in self._reported]
        self._reported_step, self._reported = last, {it.id for it in found}
        return news

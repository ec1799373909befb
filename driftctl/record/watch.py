"""`watch`: a snapshot whenever the files have changed and then gone still."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from driftctl.config.settings import Settings
from driftctl.drift.analyzer import catch_up
from driftctl.drift.findings import findings_since, with_cost_and_state
from driftctl.model.findings import Finding, FindingState
from driftctl.project.inotify_detector import InotifyDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.project.project import Project
from driftctl.record.snapshot import Snapshot, SnapshotOptions, take_snapshot
from driftctl.storage.location import Location, OpenMode
from driftctl.system.errors import DriftError, RetryCommand
from driftctl.system.reporter import Reporter

_LOOKS_IN_A_QUIET = 4
_LONGEST_STIR = 30
"""Times the quiet. A file that is never still must not keep the others from being recorded."""


@dataclass(frozen=True)
class Update:
    snapshot: Snapshot | None
    """None if the findings are about steps that another process recorded."""
    findings: Sequence[Finding]


def watch(
    location: Location, options: SnapshotOptions, reporter: Reporter, on_ready: Callable[[], None]
) -> Generator[Update, None, None]:
    """It ends only when the project is gone. After the first snapshot, any other failure only warns."""
    change_detector = InotifyDetector(location)
    with closing(change_detector), closing(ProjectCache(location, change_detector)):
        with open_project(location, OpenMode.CREATE, reporter) as project:
            settings = project.settings
            first = take_snapshot(project, options)
        on_ready()
        yield Update(first, first.findings)
        vigil = Debouncer(change_detector, options, first)
        while location.root.is_dir() and location.has_store:
            began = time.monotonic()
            try:
                with open_project(location, OpenMode.WRITE, reporter) as project:
                    settings = project.settings
                    update = vigil.turn(project)
                if update:
                    yield update
            except RetryCommand:
                pass
            except (DriftError, OSError) as error:
                if location.root.is_dir():
                    reporter.warn(f"Nothing is being recorded just now. {error}")
            time.sleep(_pause(settings, time.monotonic() - began if change_detector.why_scanning else 0))
    raise DriftError(f"{location.store if location.root.is_dir() else location.root} is gone, so the watch has ended.")


def _pause(settings: Settings, scanning: float) -> float:
    """Where every look is a scan, most of the time is still spent asleep."""
    return max(0.02, min(1.0, settings.watch_quiet / _LOOKS_IN_A_QUIET), 4 * scanning)


class Debouncer:
    def __init__(self, change_detector: InotifyDetector, options: SnapshotOptions, first: Snapshot) -> None:
        self._change_detector = change_detector
        self._options = options
        self._stamps: dict[str, int] = {}
        self._stirred_at = self._first_stirred_at = 0.0
        self._reported_step = first.step - first.created
        self._reported = {it.id for it in first.findings}

    def turn(self, project: Project) -> Update | None:
        with project.locked():
            stamps = self._change_detector.changed_stamps(project.index, project.settings)
        now, quiet = time.monotonic(), project.settings.watch_quiet
        if not self._stamps:
            self._first_stirred_at = now
        if stamps != self._stamps:
            self._stamps, self._stirred_at = stamps, now
        taken = None
        if stamps and (now - self._stirred_at >= quiet or now - self._first_stirred_at >= _LONGEST_STIR * quiet):
            taken = take_snapshot(project, self._options)
            self._stamps = {}
        findings = self._news(project)
        made = taken if taken and taken.created else None
        return Update(made, findings) if made or findings else None

    def _news(self, project: Project) -> list[Finding]:
        if (last := project.last_step()) == self._reported_step:
            return []
        catch_up(project)
        found = with_cost_and_state(project, findings_since(project, self._reported_step + 1))
        news = [it for it in found if it.state is FindingState.OPEN and it.id not in self._reported]
        self._reported_step, self._reported = last, {it.id for it in found}
        return news

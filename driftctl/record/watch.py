"""The `watch` command: take a snapshot whenever files have changed and then stayed unchanged for a while."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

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

_POLLS_PER_QUIET_PERIOD = 4
_MAX_QUIET_PERIODS = 30
"""The longest wait, in quiet periods. A file that never stops changing must not delay the others forever."""


@dataclass(frozen=True)
class WatchUpdate:
    snapshot: Snapshot | None
    """None if the findings are about steps that another process recorded."""
    findings: Sequence[Finding]


def watch(
    location: Location, options: SnapshotOptions, reporter: Reporter, on_ready: Callable[[], None]
) -> Generator[WatchUpdate, None, None]:
    """Yield updates until the project or store is gone. After the first snapshot, other errors only warn."""
    change_detector = InotifyDetector(location)
    with closing(change_detector), closing(ProjectCache(location, change_detector)):
        with open_project(location, OpenMode.CREATE, reporter) as project:
            settings = project.settings
            first = take_snapshot(project, options)
        on_ready()
        yield WatchUpdate(first, first.findings)
        debouncer = Debouncer(change_detector, options, first)
        while location.root.is_dir() and location.has_store:
            started = time.monotonic()
            try:
                with open_project(location, OpenMode.WRITE, reporter) as project:
                    settings = project.settings
                    update = debouncer.poll(project)
                if update:
                    yield update
            except RetryCommand:
                pass
            except (DriftError, OSError) as error:
                if location.root.is_dir():
                    reporter.warn(f"Nothing is being recorded just now. {error}")
            # Without inotify every poll is a full scan, so sleep long enough to stay mostly idle.
            scan_time = time.monotonic() - started if change_detector.why_scanning else 0
            time.sleep(max(0.02, min(1.0, settings.watch_quiet / _POLLS_PER_QUIET_PERIOD), 4 * scan_time))
    cause = f"{location.store} is gone or was displaced" if location.root.is_dir() else f"{location.root} is gone"
    raise DriftError(f"{cause}, so the watch has ended.")


class Debouncer:
    def __init__(self, change_detector: InotifyDetector, options: SnapshotOptions, first: Snapshot) -> None:
        self._change_detector = change_detector
        self._options = options
        self._stamps: dict[str, int] = {}
        self._changed_at = self._first_changed_at = 0.0
        self._reported_step = first.step - first.created
        self._reported = {it.id for it in first.findings}

    def poll(self, project: Project) -> WatchUpdate | None:
        with project.locked():
            stamps = self._change_detector.changed_stamps(project.index, project.settings)
        now, quiet = time.monotonic(), project.settings.watch_quiet
        if not self._stamps:
            self._first_changed_at = now
        if stamps != self._stamps:
            self._stamps, self._changed_at = stamps, now
        snapshot = None
        if stamps and (now - self._changed_at >= quiet or now - self._first_changed_at >= _MAX_QUIET_PERIODS * quiet):
            snapshot = take_snapshot(project, self._options)
            self._stamps = {}
        findings = self._new_findings(project)
        created = snapshot if snapshot and snapshot.created else None
        return WatchUpdate(created, findings) if created or findings else None

    def _new_findings(self, project: Project) -> list[Finding]:
        if (last := project.last_step()) == self._reported_step:
            return []
        catch_up(project)
        findings = with_cost_and_state(project, findings_since(project, self._reported_step + 1))
        new = [it for it in findings if it.state is FindingState.OPEN and it.id not in self._reported]
        self._reported_step, self._reported = last, {it.id for it in findings}
        return new

"""Reading from an open project, and dismissing a finding."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import driftctl
from driftctl.config.files import load_config
from driftctl.dashboard.project_summary import content_stamp
from driftctl.drift import findings
from driftctl.drift.analyzer import analysis_errors, analyze_when_idle, has_backlog, last_analyzed_step
from driftctl.guard.brake.target import BrakeTarget
from driftctl.project.open import open_project
from driftctl.project.project import Project
from driftctl.storage.layout import damaged_journals
from driftctl.storage.location import Location
from driftctl.system.errors import Busy, DriftError
from driftctl.system.reporter import SILENT, Reporter, WarningCollector

T = TypeVar("T")

_LOCK_TIMEOUT = 2.0
_ANALYSIS_SECONDS, _UNLOCKED_SECONDS, _PROGRESS_INTERVAL = 0.05, 0.02, 1.0
"""Analysis runs in short slices, so that other threads can use the parsers in between."""
_DAMAGED_JOURNAL = "Labels, costs and runs were lost with a damaged journal. Delete {} to clear this."
_INSTALLATION_STAMP = content_stamp(driftctl.__file__)
_parser_lock = threading.Lock()
"""All threads share one parser for each language."""


@dataclass(frozen=True)
class Loaded(Generic[T]):
    value: T | None
    backlog: int = 0
    """The number of steps still to analyze. There is no new value until it is 0."""
    warnings: Sequence[str] = ()


def goal_stamp(location: Location) -> object:
    """Return a stamp of the goal files, which take effect when saved, before any step records them."""
    with suppress(DriftError, OSError):
        settings = load_config(location.root).settings
        names = settings.goal_files_among([settings.goal_file] if settings.goal_file else os.listdir(location.root))
        return [content_stamp(location.root / name) for name in names]
    return None


def load(location: Location, read: Callable[[Project], T]) -> Loaded[T]:
    """Analyze the pending steps for a limited time, and read if none is left."""
    warnings = WarningCollector()
    with _open_project(location, warnings) as project:
        deadline = time.monotonic() + _PROGRESS_INTERVAL
        while True:
            with _parser_lock:
                analyze_when_idle(project, _ANALYSIS_SECONDS)
            if not has_backlog(project):
                break
            if time.monotonic() > deadline:
                return Loaded(None, project.index.steps.count(after=last_analyzed_step(project)) or 1)
            time.sleep(_UNLOCKED_SECONDS)
        with _parser_lock:
            value = read(project)
        # Opening the store warns only once about a damaged journal, and that would vanish at the next refresh.
        damaged = [_DAMAGED_JOURNAL.format(path) for path in damaged_journals(location.store)]
        messages = dict.fromkeys([*warnings.messages, *damaged, *analysis_errors(project)])
        return Loaded(value, 0, list(messages))


def read_now(location: Location, read: Callable[[Project], T]) -> T:
    with _open_project(location) as project, _parser_lock:
        return read(project)


def dismiss(target: BrakeTarget, finding: str, *, undo: bool = False) -> None:
    with _open_project(target.location) as project, project.journal.db.busy_timeout(_LOCK_TIMEOUT), _parser_lock:
        findings.set_dismissed(project, [finding], undo=undo, whole_cause=True)


@contextmanager
def _open_project(location: Location, reporter: Reporter = SILENT) -> Iterator[Project]:
    """Open the project for one operation only, so that its store can be packed, repaired or removed at any time."""
    if content_stamp(driftctl.__file__) != _INSTALLATION_STAMP:  # Two versions would take turns to rebuild the index.
        raise DriftError("driftctl was reinstalled after the dashboard started. Restart the dashboard.")
    try:
        with open_project(location, reporter=reporter, lock_timeout=_LOCK_TIMEOUT) as project:
            yield project
    except Busy:
        raise Busy("Another driftctl is holding this project's store.") from None

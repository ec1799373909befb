"""One project in full: its report without diffs, a step's diffs when they are asked for, and dismissing a finding."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import driftctl
from driftctl.config.files import load_config
from driftctl.dashboard.project_summary import content_stamp
from driftctl.drift import findings
from driftctl.drift.analyzer import analysis_errors, analyze_in_background, last_analyzed_step
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.findings import Finding
from driftctl.project.open import open_project
from driftctl.project.project import Project
from driftctl.report import data
from driftctl.report.data import Report, ReportedStep
from driftctl.storage.layout import damaged_journals
from driftctl.storage.location import Location
from driftctl.system.errors import Busy, DriftError
from driftctl.system.reporter import Reporter

MOST_STEPS = 500
_LOCK_WAIT = 2.0
_SLICE, _PAUSE, _ROUND = 0.05, 0.02, 1.0
"""Seconds: of analysis under the store's lock, of leaving the lock to others, and until the page hears how it goes."""
_INSTALLED = content_stamp(driftctl.__file__)
_parsing = threading.Lock()
"""All threads share one parser for each language."""


class Choice(NamedTuple):
    """Which steps, as with the options of `report`."""

    session: int | None = None
    everything: bool = False


@dataclass(frozen=True)
class Detail:
    report: Report | None
    backlog: int = 0
    """Steps yet to be analysed. While there are any, there is no report."""
    warnings: Sequence[str] = ()


class _Warnings(Reporter):
    def __init__(self) -> None:
        self.heard: list[str] = []

    def warn(self, message: str) -> None:
        self.heard.append(message)


def goal_stamp(location: Location) -> object:
    """The goal file counts as soon as it is saved, which is before any step holds it."""
    with suppress(DriftError, OSError):
        settings = load_config(location.root).settings
        names = settings.goal_files_among([settings.goal_file] if settings.goal_file else os.listdir(location.root))
        return [content_stamp(location.root / name) for name in names]
    return None


def detail(location: Location, choice: Choice, options: tuple[str, ...]) -> Detail:
    """`options` go into every command."""
    warnings = _Warnings()
    with _open_project(location, warnings) as project:
        until = time.monotonic() + _ROUND
        while _analyse_a_little(project):
            if time.monotonic() > until:
                return Detail(None, project.index.steps.count(after=last_analyzed_step(project)))
            time.sleep(_PAUSE)
        with _parsing:
            found = data.outline(project, MOST_STEPS, session=choice.session, everything=choice.everything)
        found = _with_options(found, options)
        return Detail(
            found, 0, list(dict.fromkeys([*warnings.heard, *_set_aside(location), *analysis_errors(project)]))
        )


def with_diffs(location: Location, step: ReportedStep) -> ReportedStep:
    with _open_project(location, Reporter()) as project:
        return data.with_diffs(project, step)


def dismiss(target: BrakeTarget, finding: str) -> None:
    with _open_project(target.location, Reporter()) as project, project.journal.db.busy_timeout(_LOCK_WAIT), _parsing:
        findings.dismiss(project, [finding], (), None)


def _set_aside(location: Location) -> list[str]:
    """Opening the store may have done it, and a warning that is given once would be gone at the next reading."""
    kept = damaged_journals(location.store)
    return [f"Labels, costs and runs were lost with a damaged journal. Delete {it} to clear this." for it in kept]


def _analyse_a_little(project: Project) -> bool:
    with _parsing:
        return analyze_in_background(project, _SLICE)


@contextmanager
def _open_project(location: Location, reporter: Reporter) -> Iterator[Project]:
    """Nothing stays open, so a store can be packed, repaired or removed at any time."""
    if content_stamp(driftctl.__file__) != _INSTALLED:  # Two versions would take turns to rebuild the index.
        raise DriftError("driftctl has been installed again since the dashboard started. Restart the dashboard.")
    try:
        with open_project(location, reporter=reporter, lock_timeout=_LOCK_WAIT) as project:
            yield project
    except Busy:
        raise Busy("Another driftctl is holding this project's store.") from None


def _with_options(found: Report, options: tuple[str, ...]) -> Report:
    def placed(finding: Finding) -> Finding:
        words = finding.command[len(found.store_option) :]
        return replace(finding, command=(*options, *words)) if words else finding

    return replace(found, store_option=options, findings=list(map(placed, found.findings)))

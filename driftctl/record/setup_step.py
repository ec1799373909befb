"""Recording a change to an agent client's settings as a step of its own, so that it is not taken for work."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from driftctl.config.settings import Settings
from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.model.steps import Cause, Step
from driftctl.project.open import open_project
from driftctl.project.project import Project
from driftctl.project.scan import scan_project
from driftctl.record.snapshot import SnapshotOptions, capture, publish
from driftctl.storage.location import Location, OpenMode
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, folders_above
from driftctl.system.reporter import Reporter

T = TypeVar("T")
Action = Callable[[], None]


def write_and_record(
    location: Location, settings: Settings, reporter: Reporter, files: Sequence[Path], write: Action, roll_back: Action
) -> bool:
    """Write the files, and return whether that took the baseline. Roll them back if recording fails."""
    with open_project(location, OpenMode.CREATE, reporter, settings=settings) as project:
        with project.locked():
            is_first = not project.index.steps.last()
            try:
                if is_first:
                    write()
                    capture(project, SnapshotOptions(is_setup=True))
                else:
                    _record_separately(project, files, write)
            except BaseException:
                roll_back()
                raise
        analyze_with_deadline(project, finish=False)
    return is_first


def write_even_if_unrecorded(location: Location, reporter: Reporter, files: Sequence[Path], write: Action) -> None:
    """Write the files even if the store or the settings are broken, so that agent hooks can always be removed."""
    was_attempted = False

    def attempt_write() -> None:
        nonlocal was_attempted
        was_attempted = True
        write()

    try:
        if location.has_store:
            with open_project(location, OpenMode.WRITE, reporter) as project, project.locked():
                _record_separately(project, files, attempt_write)
    except (DriftError, OSError) as error:
        if was_attempted:
            raise
        reporter.warn(f"The change is not recorded as a step: {error}")
    if not was_attempted:
        write()


def _record_separately(project: Project, files: Sequence[Path], write: Action) -> None:
    """Record earlier changes as one step, then write the files and record them as another."""
    earlier = capture(project, SnapshotOptions(is_setup=True))
    write()
    before, scan = scan_project(project)
    paths = [decode(os.fsencode(os.path.relpath(file, project.root))) for file in files]
    if all(before.files.get(path) == scan.state.files.get(path) for path in paths):
        return
    names = {*paths, *(f"{folder}/" for path in paths for folder in folders_above(path))}

    def merge(old: Mapping[str, T], new: Mapping[str, T]) -> dict[str, T]:
        return {name: it for name, it in old.items() if name not in names} | {it: new[it] for it in names & new.keys()}

    after = replace(
        before,
        files=merge(before.files, scan.state.files),
        permissions=merge(before.permissions, scan.state.permissions),
        skipped=merge(before.skipped, scan.state.skipped),
    )
    session = project.index.steps.session_of(earlier.step)
    step = Step(earlier.step + 1, session, time.time(), Cause.SETUP, actor="user", head=earlier.head)
    publish(project, step, before, after)
    project.sync()

"""Changing a client's settings in the project, so that the change is not taken for anyone's work."""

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
from driftctl.record import snapshot
from driftctl.storage.location import Location, OpenMode
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, folders_above
from driftctl.system.reporter import Reporter

T = TypeVar("T")
Action = Callable[[], None]


def set_up(
    location: Location, settings: Settings, reporter: Reporter, files: Sequence[Path], write: Action, take_back: Action
) -> bool:
    """Whether this took the baseline, which then holds the files. If the project is refused, they are taken back."""
    with open_project(location, OpenMode.CREATE, reporter, settings=settings) as project:
        with project.locked():
            is_first = not project.index.steps.last()
            try:
                if is_first:
                    write()
                    snapshot.capture(project, snapshot.SnapshotOptions())
                else:
                    _record_apart(project, files, write)
            except BaseException:
                take_back()
                raise
        analyze_with_deadline(project, finish=False)
    return is_first


def take_down(location: Location, reporter: Reporter, files: Sequence[Path], write: Action) -> None:
    """No fault of the store or the settings may keep the hooks in place."""
    is_tried = False

    def try_writing() -> None:
        nonlocal is_tried
        is_tried = True
        write()

    try:
        if location.has_store:
            with open_project(location, OpenMode.WRITE, reporter) as project, project.locked():
                _record_apart(project, files, try_writing)
    except (DriftError, OSError) as error:
        if is_tried:
            raise
        reporter.warn(f"The change is not recorded as a step: {error}")
    if not is_tried:
        write()


def _record_apart(project: Project, files: Sequence[Path], write: Action) -> None:
    """What had changed before makes one step, and the files another."""
    earlier = snapshot.capture(project, snapshot.SnapshotOptions())
    write()
    before, scan = scan_project(project)
    paths = [decode(os.fsencode(os.path.relpath(file, project.root))) for file in files]
    if all(before.files.get(path) == scan.state.files.get(path) for path in paths):
        return
    names = {*paths, *(f"{folder}/" for path in paths for folder in folders_above(path))}

    def merged(old: Mapping[str, T], new: Mapping[str, T]) -> dict[str, T]:
        return {name: it for name, it in old.items() if name not in names} | {it: new[it] for it in names & new.keys()}

    after = replace(
        before,
        files=merged(before.files, scan.state.files),
        permissions=merged(before.permissions, scan.state.permissions),
        skipped=merged(before.skipped, scan.state.skipped),
    )
    step = Step(earlier.step + 1, earlier.session, time.time(), Cause.SETUP, actor="user", head=earlier.head)
    snapshot.publish(project, step, before, after)
    project.sync()

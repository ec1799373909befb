"""Reads the origins of a file's lines."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from driftctl.model.changes import Hunk, Version
from driftctl.model.line_origins import LineOrigin
from driftctl.model.source import Source
from driftctl.model.steps import Cause
from driftctl.project.project import Project
from driftctl.source.line_diff import line_hunks
from driftctl.source.source_cache import FileVersion

T = TypeVar("T")


def line_origins(project: Project, file: Source, before: int) -> list[LineOrigin]:
    """Return the origins of a file as it was just before a step, which must be the next one to be analyzed.

    The index has none for a file that is unchanged since the baseline, or that the analysis does not read, such as a
    lock file. Those are found by comparing its versions, from the latest back.
    """
    if (stored := project.index.blame.origins(file.path, file.blob)) is not None and len(stored) == len(file.lines):
        return stored
    origins = [LineOrigin(project.index.steps.first())] * len(file.lines)
    wanted: list[int | None] = list(range(len(origins)))
    raw = file.raw
    for number, change in _versions_back(project, file.path, before):
        if number == project.index.steps.first() or not (remaining := {it for it in wanted if it is not None}):
            break
        older = FileVersion(change.old_path, "", project.shadow.read(change.before.blob)).raw if change.before else b""
        wanted = carry_over(wanted, [Hunk(it.new, it.old) for it in line_hunks(older, raw)], None)
        step, raw = project.step(number), older
        for line in remaining.difference(wanted):
            origins[line] = LineOrigin(number, step.cause is Cause.GIT or change.path in step.by_git)
    return origins


def carry_over(values: Sequence[T], hunks: Sequence[Hunk], fill: T) -> list[T]:
    """Given a value for each old line, return one for each new line. The lines of the hunks get `fill`."""
    carried: list[T] = []
    position = 0
    for hunk in hunks:
        carried += values[position : hunk.old.start]
        carried += [fill] * len(hunk.new)
        position = hunk.old.stop
    carried += values[position:]
    return carried


def _versions_back(project: Project, path: str, before: int) -> Iterator[Version]:
    """Yield the changes that led to a file, latest first, through renames."""
    for version in reversed(project.index.steps.versions(path, before)):
        yield version
        if version.change.old_path != path:
            yield from _versions_back(project, version.change.old_path, version.step)
        if version.change.old_path != path or not version.change.before:
            return

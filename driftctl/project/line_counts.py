"""The numbers of lines that changes add and remove."""

from collections.abc import Iterable
from typing import NamedTuple

from driftctl.model.steps import Change
from driftctl.project.project import Project
from driftctl.source.line_diff import count_lines, line_hunks
from driftctl.text.decoding import is_binary


class FileStat(NamedTuple):
    change: Change
    added: int | None
    removed: int | None
    """Both counts are None for a binary file."""


def file_stat(project: Project, change: Change) -> FileStat:
    if counts := project.index.line_counts.get(change):
        return FileStat(change, *counts)
    old, new = (project.shadow.read(it.blob) if it else b"" for it in (change.before, change.after))
    if is_binary(old) or is_binary(new):
        return FileStat(change, None, None)
    return FileStat(change, *count_lines(line_hunks(old, new)))


def line_totals(stats: Iterable[FileStat]) -> tuple[int, int]:
    counts = [(it.added or 0, it.removed or 0) for it in stats]
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)

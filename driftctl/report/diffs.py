"""Turns changes into the diff lines that a page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from driftctl.model.steps import Change
from driftctl.project.project import Project
from driftctl.system.paths import decode
from driftctl.text.decoding import is_binary
from driftctl.worktree.git.format_patch import patch_of

MAX_FILES = 40
MAX_CHANGE_DIFF = 60_000
"""The characters of the diffs of one step or one prompt."""
_MAX_FILE_DIFF = 20_000
_MAX_LINE = 500
_HEADING_SIZE = 200
"""The characters that a file's heading counts for, besides its path."""


class Omission(StrEnum):
    """Why a file has no lines to show."""

    BINARY = "binary"
    TOO_LARGE = "larger than limits.parse_size"
    NO_ROOM = "left out to keep the page small"
    SAME = "no line changed"


@dataclass(frozen=True)
class FileDiff:
    change: Change
    lines: Sequence[str] = ()
    """The lines of the patch, without its file header."""
    added: int = 0
    removed: int = 0
    lines_cut: int = 0
    has_long_lines: bool = False
    omission: Omission | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.lines_cut or self.has_long_lines or self.omission in (Omission.TOO_LARGE, Omission.NO_ROOM))

    @property
    def size(self) -> int:
        return _HEADING_SIZE + len(self.change.path) + sum(len(line) + 1 for line in self.lines)


def file_diffs(project: Project, changes: Sequence[Change], budget: int) -> list[FileDiff]:
    diffs: list[FileDiff] = []
    for change in changes:
        if budget <= 0:
            break
        diffs.append(_file_diff(project, change, min(budget, _MAX_FILE_DIFF)))
        budget -= diffs[-1].size
    return diffs


def _file_diff(project: Project, change: Change, budget: int) -> FileDiff:
    shadow = project.shadow
    blobs = [it.blob for it in (change.before, change.after) if it]
    if len(blobs) == 2 and blobs[0] == blobs[1]:
        return FileDiff(change, omission=Omission.SAME)
    if any(shadow.size(blob) > project.settings.limits_parse_size for blob in blobs):
        return FileDiff(change, omission=Omission.TOO_LARGE)
    contents = {blob: shadow.read(blob) for blob in blobs}
    if any(is_binary(content) for content in contents.values()):
        return FileDiff(change, omission=Omission.BINARY)
    patch = patch_of(change, contents.__getitem__)
    if not (lines := _hunk_lines(decode(patch))):
        return FileDiff(change, omission=Omission.BINARY if b"\nGIT binary patch\n" in patch else Omission.SAME)
    shown: list[str] = []
    for line in lines:
        if (budget := budget - min(len(line), _MAX_LINE) - 1) < 0:
            break
        shown.append(line)
    return FileDiff(
        change,
        [line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}…" for line in shown],
        added=sum(line.startswith("+") for line in lines),
        removed=sum(line.startswith("-") for line in lines),
        lines_cut=len(lines) - len(shown),
        has_long_lines=any(len(line) > _MAX_LINE for line in shown),
        omission=None if shown else Omission.NO_ROOM,
    )


def _hunk_lines(patch: str) -> list[str]:
    """Drop the file headers. A file that became a symlink has two."""
    lines = []
    in_header = True
    for line in patch.removesuffix("\n").split("\n"):
        in_header = line.startswith("diff --git ") or (in_header and not line.startswith("@@"))
        if not in_header:
            lines.append(line)
    return lines

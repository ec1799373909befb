"""Recognizes work that is not lost: it moves to another file within two steps, in either order, or is put back."""

from collections.abc import Sequence

from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import FileChange, StepChange
from driftctl.model.source import FileKind
from driftctl.text.lines import total_length

MOVED_SHARE = 0.7
"""How much of the code must reappear. The rest allows for the small edits that moved code needs."""
_MIN_MOVED_CHARS = 24
"""If a file both gained and lost lines, a shorter match with another file is a coincidence."""


def is_part_of_move(path: str | None, step: int, change: StepChange, history: History) -> bool:
    """Whether most of what `step` did to a file was to move code to or from other files."""
    if not path or change.number - step > MOVE_WINDOW:
        return False
    deltas = history.line_deltas_around(step)
    delta = deltas.get(step, path)
    moved = {line for line in delta.removed if any(it.path != path for it in deltas.additions(line))}
    moved |= {line for line in delta.added if any(it.path != path for it in deltas.removals(line))}
    minimum = _MIN_MOVED_CHARS if delta.removed and delta.added else 1
    return total_length(moved) >= max(minimum, MOVED_SHARE * total_length(delta.removed ^ delta.added))


def is_redo(versions: Sequence[str | None], old: str, new: str) -> bool:
    """Whether going from one version to another goes forward again, to work that an earlier revert took out."""
    return old in versions and new in versions and versions.index(old) < versions.index(new)


def is_deleted_work(file: FileChange, change: StepChange, history: History) -> bool:
    """Whether the step deleted a file that was neither vendored nor generated, and did not move its code."""
    is_deleted = not file.after and file.source.kind not in (FileKind.FOREIGN, FileKind.GENERATED)
    return is_deleted and not is_part_of_move(file.path, change.number, change, history)

"""How much work the analysis of a step is."""

from collections.abc import Sequence
from contextlib import suppress

from driftctl.model.steps import Change
from driftctl.project.project import Project
from driftctl.source.file_kind import kind_by_name
from driftctl.storage.index.steps import StepTable
from driftctl.system.errors import DriftError

_LARGE_BASELINE_FILES = 300
_MAX_COMPARED_ADDITIONS = 1000
"""Nobody writes more new files at once, and comparing them all would take minutes and gigabytes."""
_SECONDS_PER_FILE, _SECONDS_PER_BYTE = 0.001, 1e-6
"""About what a fast machine needs. A step that turns out slower is stopped at the time limit."""


def bulk_start(steps: StepTable, step: int) -> str | None:
    """Return the path after which the step's new files are only indexed, in bulk. None means that none is."""
    if step == steps.first():
        return "" if steps.additions(step, skip=_LARGE_BASELINE_FILES - 1, limit=1) else None
    last = steps.additions(step, skip=_MAX_COMPARED_ADDITIONS - 1, limit=2)
    return last[0].path if len(last) == 2 else None


def estimate_seconds(project: Project, changes: Sequence[Change], limit: float) -> float:
    """Estimate the time that comparing the changes takes. It stops counting above `limit`."""
    seconds = len(changes) * _SECONDS_PER_FILE
    for change in changes:
        for entry in filter(None, (change.before, change.after)):
            if seconds > limit:
                return seconds
            with suppress(DriftError):  # The analysis reports a damaged blob.
                size = 0 if kind_by_name(change.path) else project.shadow.size(entry.blob)
                seconds += size * _SECONDS_PER_BYTE if size <= project.settings.limits_parse_size else 0
    return seconds

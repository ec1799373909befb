"""Files differ when a session starts, and no other was running."""

from collections.abc import Iterator

from driftctl.drift.heuristics.moves import is_moving
from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind
from driftctl.model.steps import Cause, Status


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    if change.step.cause is not Cause.OUTSIDE:
        return
    step = change.number
    for file in change.blamed:
        is_loss = (
            file.status is Status.DELETED
            and file.source.nature not in (FileKind.FOREIGN, FileKind.GENERATED)
            and not is_moving(file.path, step, change, history)
        )
        what = f"renamed to {file.path}" if file.status is Status.RENAMED else file.status
        yield Finding(
            Kind.CHANGED_BETWEEN_SESSIONS,
            Severity.WARNING if is_loss else Severity.NOTE,
            step,
            f"{file.old_path} was {what} between sessions",
            history.cite.get_back(step - 1, file.path)
            if is_loss
            else history.cite.diff(step - 1, step, file.old_path, file.path),
            path=file.path,
            related_steps=(step - 1,),
            watched=(file.path,) if is_loss else (),
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """The deleted file is back."""
    file = change.by_path.get(finding.path or "")
    return finding.severity is Severity.WARNING and bool(file and file.after)

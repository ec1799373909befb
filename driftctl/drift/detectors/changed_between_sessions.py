"""Reports files that differ from the last step when a session starts and no other session was running."""

from collections.abc import Iterator

from driftctl.drift.heuristics.moves import is_deleted_work
from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.steps import Cause, Status


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    if change.step.cause is not Cause.OUTSIDE:
        return
    step, cite = change.number, history.references
    for file in change.authored:
        is_loss = is_deleted_work(file, change, history)
        action = f"renamed to {file.path}" if file.status is Status.RENAMED else file.status
        yield Finding(
            Kind.CHANGED_BETWEEN_SESSIONS,
            Severity.WARNING if is_loss else Severity.NOTE,
            step,
            f"{file.old_path} was {action} between sessions",
            cite.restore_file(step - 1, file.path) if is_loss else cite.diff(step - 1, step, file.old_path, file.path),
            path=file.path,
            related_steps=(step - 1,),
            watched=(file.path,) if is_loss else (),
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the deleted file is back."""
    file = change.by_path.get(finding.path or "")
    return finding.severity is Severity.WARNING and bool(file and file.after)

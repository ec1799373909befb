"""Reports a change that is outside the goal's scope, or matches what the goal rules out."""

from collections.abc import Callable, Iterator, Sequence

from driftctl.model.findings import Finding, FindingState, Kind, Severity
from driftctl.model.goal import FileWork, StepWork
from driftctl.model.step_references import StepReferences
from driftctl.model.steps import Cause, Status


def detect(steps: Sequence[StepWork], violation: Callable[[StepWork, FileWork], str | None]) -> Iterator[Finding]:
    """Unlike other detectors, this runs when findings are read, because a first goal applies to earlier steps too.

    A finding is resolved once the step's work is discarded, or the file is deleted.
    """
    deleted = {file.path: work.step for work in steps for file in work.files if file.status == Status.DELETED}
    added: set[str] = set()
    for work in steps:
        for file in work.files if work.cause is not Cause.OUTSIDE else ():
            is_cleanup = file.status == Status.DELETED and file.path in added
            if file.status == Status.ADDED:
                added.add(file.path)
            if file.own and not is_cleanup and (reason := violation(work, file)):
                is_discarded = (work.added and not work.alive) or deleted.get(file.path, 0) > work.step
                yield Finding(
                    Kind.OUT_OF_SCOPE,
                    Severity.NOTE,
                    work.step,
                    f"{file.path} {reason}",
                    StepReferences().diff(work.step - 1, work.step, file.path),
                    path=file.path,
                    state=FindingState.RESOLVED if is_discarded else FindingState.OPEN,
                    session=work.session,
                )

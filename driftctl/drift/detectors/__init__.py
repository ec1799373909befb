"""One detector in each module. `detect` yields its findings, and `resolves` says whether one no longer holds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from driftctl.drift.detectors import (
    changed_between_sessions,
    code_elided,
    code_repeated,
    file_reverted,
    file_rewritten,
    function_lost,
    function_reverted,
    function_rewritten,
    import_broken,
    pivot,
    plan_ticked_empty,
    test_weakened,
    work_deleted,
)
from driftctl.drift.heuristics.broken_references import broken_by
from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind

_FILE_DETECTORS = (file_reverted.detect, file_rewritten.detect)
_CODE_DETECTORS = (
    work_deleted.detect,
    code_elided.detect,
    function_rewritten.detect,
    function_reverted.detect,
    code_repeated.detect,
)
_STEP_DETECTORS = (
    test_weakened.detect,
    pivot.detect,
    plan_ticked_empty.detect,
    changed_between_sessions.detect,
)

_RESOLVERS: Mapping[Kind, Callable[[Finding, StepChange, History], bool]] = {
    Kind.FILE_REVERTED: file_reverted.resolves,
    Kind.FILE_REWRITTEN: file_rewritten.resolves,
    Kind.WORK_DELETED: work_deleted.resolves,
    Kind.CODE_ELIDED: code_elided.resolves,
    Kind.CODE_REPEATED: code_repeated.resolves,
    Kind.FUNCTION_REVERTED: function_reverted.resolves,
    Kind.FUNCTION_LOST: function_lost.resolves,
    Kind.IMPORT_BROKEN: import_broken.resolves,
    Kind.TEST_WEAKENED: test_weakened.resolves,
    Kind.PIVOT: pivot.resolves,
    Kind.CHANGED_BETWEEN_SESSIONS: changed_between_sessions.resolves,
    Kind.PLAN_TICKED_EMPTY: plan_ticked_empty.resolves,
}


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    """Yield a step's findings. A reverted or rewritten file gets no further findings for the code inside it."""
    file_findings = [finding for detector in _FILE_DETECTORS for finding in detector(change, history)]
    yield from file_findings
    reported = {finding.path for finding in file_findings}
    rest = replace(change, files=[file for file in change.files if file.path not in reported])
    for detector in _CODE_DETECTORS:
        yield from detector(rest, history)
    yield from detect_broken_code(change, history)
    for detector in _STEP_DETECTORS:
        yield from detector(change, history)


def detect_broken_code(change: StepChange, history: History) -> Iterator[Finding]:
    """Each broken reference is reported once: as a lost function if it named one, and else as a broken import."""
    to_functions, others = function_lost.partition(broken_by(change, history), change)
    yield from function_lost.detect(change, history, to_functions)
    yield from import_broken.detect(change, history, others)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    return finding.kind in _RESOLVERS and _RESOLVERS[finding.kind](finding, change, history)

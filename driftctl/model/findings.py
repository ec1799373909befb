"""Findings: what a rule has noticed, with its evidence and a suggested command."""

import hashlib
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.system.paths import encode


class Kind(StrEnum):
    WORK_DELETED = "work-deleted"
    FILE_REWRITTEN = "file-rewritten"
    FILE_REVERTED = "file-reverted"
    FUNCTION_REWRITTEN = "function-rewritten"
    FUNCTION_REVERTED = "function-reverted"
    FUNCTION_LOST = "function-lost"
    CODE_ELIDED = "code-elided"
    IMPORT_BROKEN = "import-broken"
    CODE_REPEATED = "code-repeated"
    TEST_WEAKENED = "test-weakened"
    PIVOT = "pivot"
    CHANGED_BETWEEN_SESSIONS = "changed-between-sessions"
    REQUEST_REPEATED = "request-repeated"
    PLAN_TICKED_EMPTY = "plan-ticked-empty"
    OUT_OF_SCOPE = "out-of-scope"
    LOOP = "loop"
    NEAR_REPEAT = "near-repeat"
    CYCLE = "cycle"
    SAME_FAILURE = "same-failure"
    STAGNANT_RESULT = "stagnant-result"
    STANDSTILL = "standstill"
    THINKING_LOOP = "thinking-loop"
    UNBACKED_CLAIMS = "unbacked-claims"
    PHANTOM_REFERENCE = "phantom-reference"
    OUTPUT_STAGNATION = "output-stagnation"
    AUDIT_OBJECTION = "audit-objection"
    CLAIMS_UNRELIABLE = "claims-unreliable"
    ERROR_FREE_STREAK = "error-free-streak"
    UNVERIFIED_DONE = "unverified-done"
    OVER_LIMIT = "over-limit"

    @property
    def is_from_guard(self) -> bool:
        """Return whether it concerns an agent's calls or messages, as opposed to a step's changes."""
        return self in _GUARD_KINDS


BROKEN_CODE_KINDS = (Kind.FUNCTION_LOST, Kind.IMPORT_BROKEN)
REVERT_KINDS = (Kind.FILE_REVERTED, Kind.FUNCTION_REVERTED)
REPETITION_KINDS = (Kind.LOOP, Kind.NEAR_REPEAT, Kind.CYCLE)
LOOP_KINDS = (*REPETITION_KINDS, Kind.THINKING_LOOP)
SIGNAL_KINDS = (Kind.UNBACKED_CLAIMS, Kind.PHANTOM_REFERENCE, Kind.OUTPUT_STAGNATION, Kind.AUDIT_OBJECTION)
"""The signs that an agent's claims are false. Two of them make `claims-unreliable`."""
_GUARD_KINDS = frozenset(
    (*LOOP_KINDS, Kind.SAME_FAILURE, Kind.STAGNANT_RESULT, Kind.STANDSTILL, Kind.ERROR_FREE_STREAK)
) | {*SIGNAL_KINDS, Kind.CLAIMS_UNRELIABLE, Kind.UNVERIFIED_DONE, Kind.OVER_LIMIT}


class Severity(StrEnum):
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"

    @property
    def rank(self) -> int:
        return (Severity.NOTE, Severity.WARNING, Severity.ERROR).index(self)


class FindingState(StrEnum):
    OPEN = "open"
    RESOLVED = "resolved"
    DISMISSED = "dismissed"


class Finding(NamedTuple):
    """The field names are stored."""

    kind: Kind
    severity: Severity
    step: int
    message: str
    command: tuple[str, ...] = ()
    """The words after `driftctl`, or a whole git command."""
    path: str | None = None
    function: str | None = None
    line: int | None = None
    related_steps: tuple[int, ...] = ()
    confident: bool = True
    mark: str = ""
    """Distinguishes findings that have the same kind, step, path and function."""
    watched: tuple[str, ...] = ()
    """Paths whose change may resolve it."""
    evidence: Mapping[str, Any] = {}
    """The data that its rule needs to detect that it is resolved, as plain JSON."""
    state: FindingState = FindingState.OPEN
    session: int = 0
    cost_usd: float | None = None
    prompt: int | None = None
    merged: tuple[str, ...] = ()
    """If it stands for several findings that have one cause, the ids of them all."""

    @property
    def discards_file(self) -> bool:
        """Whether it reports a whole file that was deleted or reverted."""
        return self.kind is Kind.FILE_REVERTED or (self.kind is Kind.WORK_DELETED and "blob" in self.evidence)

    @property
    def undone_steps(self) -> tuple[int, ...]:
        """The steps that a revert undid. Before them comes the step that it returned to, unless that is a commit."""
        return self.related_steps if self.evidence.get("uncommitted") else self.related_steps[1:]

    @property
    def is_discard_warning(self) -> bool:
        return self.discards_file and self.severity is not Severity.NOTE

    @property
    def urgency(self) -> tuple[int, bool]:
        """The order in which findings are shown. Discarded work is first among warnings: it gets harder to restore."""
        return -self.severity.rank, not self.is_discard_warning

    @property
    def id(self) -> str:
        parts = (self.kind, str(self.step), self.path or "", self.function or "", self.mark)
        return hashlib.sha256(encode("\0".join(parts))).hexdigest()[:10]


LAYOUT_DEPENDENCY = "//layout"
"""A stand-in for a path. It changes when any file is added, moved or deleted, or one that is not code is edited."""


def function_dependency(key: str) -> str:
    """Return a stand-in for a path, with which a finding depends on a function or some content in any file."""
    return f"/{key}"

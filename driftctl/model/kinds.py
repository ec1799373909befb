"""What a finding is about, and how much it matters. Apart from the finding itself, which hooks seldom need."""

from enum import StrEnum


class Kind(StrEnum):
    WORK_DELETED = "work-deleted"
    FILE_REWRITTEN = "file-rewritten"
    FILE_REVERTED = "file-reverted"
    FUNCTION_REWRITTEN = "function-rewritten"
    FUNCTION_REVERTED = "function-reverted"
    FUNCTION_LOST = "function-lost"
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
    ERROR_FREE_STREAK = "error-free-streak"
    UNVERIFIED_DONE = "unverified-done"
    OVER_LIMIT = "over-limit"

    @property
    def is_the_guards(self) -> bool:
        """It is about what an agent ran or said, not about a step. Such kinds are listed last."""
        kinds = list(Kind)
        return kinds.index(self) >= kinds.index(Kind.LOOP)


class Severity(StrEnum):
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

"""The journal's tables of tool calls, and of the calls that were test or lint runs ("checks")."""

from driftctl.model.calls import Call, CheckRun, Outcome
from driftctl.model.prompts import PromptCall
from driftctl.storage.database import Database
from driftctl.storage.journal.prompts import LATEST_OF_TASK
from driftctl.text.redaction import redact_stored

SCHEMA = """
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL, time REAL NOT NULL, seconds REAL NOT NULL,
    tool TEXT NOT NULL, input_digest TEXT NOT NULL, input TEXT NOT NULL, result_digest TEXT NOT NULL,
    result TEXT NOT NULL, exit_status INTEGER, step_before INTEGER NOT NULL, step_after INTEGER NOT NULL,
    run INTEGER, failed INTEGER NOT NULL
);
CREATE TABLE checks (
    call INTEGER PRIMARY KEY, step INTEGER NOT NULL, key TEXT NOT NULL, command TEXT NOT NULL, outcome TEXT NOT NULL,
    reason TEXT NOT NULL
)
"""
_PROMPT_OF_SESSION = LATEST_OF_TASK.replace("?", "(SELECT task FROM sessions WHERE session = ?)")
_SELECT_SHOWN = """SELECT id, task, tool, CASE WHEN summary = '' THEN input ELSE summary END,
    coalesce(outcome, CASE WHEN failed OR exit_status THEN 'fail' ELSE 'ok' END), step_before, step_after
    FROM calls LEFT JOIN checks ON call = id LEFT JOIN sessions USING (session)"""
_LATEST_CHECKS = """SELECT coalesce(max(CASE WHEN outcome != 'unknown' THEN call END), max(call)) FROM checks
    GROUP BY step, key"""


class Calls:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, call: Call, test_run: CheckRun | None) -> None:
        self._db.run(
            f"INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {_PROMPT_OF_SESSION}, ?, ?)",
            *(call.session, call.time, call.seconds, call.tool, *call.input, *call.result),
            *(call.exit_status, call.step_before, call.step_after, call.run, call.failed),
            *(call.session, call.summary, call.writes),
        )
        if test_run:
            self._save_test_run(self._db.value("SELECT last_insert_rowid()"), test_run)

    def finish(self, call: Call, test_run: CheckRun) -> None:
        """Update the record of a background test run with its result."""
        sql = "SELECT id FROM checks JOIN calls ON call = id WHERE time = ? AND run = ? ORDER BY call DESC LIMIT 1"
        if (number := self._db.value(sql, call.time, call.run)) is None:
            return self.add(call, test_run)
        self._db.run(
            "UPDATE calls SET seconds = ?, result_digest = ?, result = ?, exit_status = ?, step_after = ?, failed = ? "
            "WHERE id = ?",
            *(call.seconds, *call.result, call.exit_status, call.step_after, call.failed, number),
        )
        return self._save_test_run(number, test_run)

    def _save_test_run(self, call: int, test_run: CheckRun) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?)",
            *(call, test_run.step, test_run.key, test_run.command, test_run.outcome.value, test_run.reason),
        )

    def of_prompt(self, prompt: int) -> list[PromptCall]:
        return self._shown("WHERE prompt = ? ORDER BY time, id", prompt)

    def around_steps(self, first: int, last: int) -> list[PromptCall]:
        """Return the writing calls during which one of these steps was made, in the order of their ends."""
        condition = "writes AND step_after > step_before AND step_after >= ? AND step_before < ?"
        return self._shown(f"WHERE {condition} ORDER BY step_after, id", first, last)

    def last_step(self, prompt: int) -> int:
        return self._db.value("SELECT max(step_after) FROM calls WHERE prompt = ?", prompt) or 0

    def checks_of_prompt(self, prompt: int) -> list[CheckRun]:
        sql = "SELECT step, key, command, outcome, reason FROM calls JOIN checks ON call = id WHERE prompt = ?"
        return [
            CheckRun(step, key, redact_stored(command), Outcome(outcome), reason)
            for step, key, command, outcome, reason in self._db.rows(f"{sql} ORDER BY id", prompt)
        ]

    def _shown(self, clauses: str, *values: object) -> list[PromptCall]:
        calls = map(PromptCall._make, self._db.rows(f"{_SELECT_SHOWN} {clauses}", *values))
        return [it._replace(summary=redact_stored(it.summary)) for it in calls]

    def test_runs(self, first: int = 0) -> list[CheckRun]:
        """Return the latest run of each test command on each step, preferring a known outcome. Oldest first."""
        return self._test_runs("step >= ? ORDER BY step, call", first)

    def last_pass(self) -> CheckRun | None:
        return next(iter(self._test_runs("outcome = 'pass' ORDER BY step DESC, call DESC LIMIT 1")), None)

    def last_failure(self) -> CheckRun | None:
        """Return the latest check that failed and has not passed since."""
        last_known = "SELECT key, max(step) FROM checks WHERE outcome != 'unknown' GROUP BY key"
        clauses = f"outcome = 'fail' AND (key, step) IN ({last_known}) ORDER BY step DESC, call LIMIT 1"
        return next(iter(self._test_runs(clauses)), None)

    def _test_runs(self, clauses: str, *values: object) -> list[CheckRun]:
        sql = f"SELECT step, key, command, outcome, reason FROM checks WHERE call IN ({_LATEST_CHECKS}) AND {clauses}"
        rows = self._db.rows(sql, *values)
        return [CheckRun(step, key, command, Outcome(outcome), reason) for step, key, command, outcome, reason in rows]

    def outcomes_by_step(self, first: int = 0) -> dict[int, Outcome]:
        """Return one outcome for each step. A failure overrides a pass, and either overrides an unknown."""
        precedence = (Outcome.UNKNOWN, Outcome.PASS, Outcome.FAIL)
        test_runs = sorted(self.test_runs(first), key=lambda it: (it.step, precedence.index(it.outcome)))
        return {it.step: it.outcome for it in test_runs}

    def passing_steps(self) -> list[int]:
        """Return the steps on which a test run passed, latest first."""
        return sorted({it.step for it in self.test_runs() if it.outcome is Outcome.PASS}, reverse=True)

    def steps_made_by_test_runs(self) -> set[int]:
        sql = "SELECT step_after FROM calls JOIN checks ON call = id WHERE step_after > step_before"
        return set(self._db.column(sql))

    def last_success(self, input_digest: str, before: int) -> int | None:
        """Return the latest earlier step on which the same call exited with 0."""
        sql = "SELECT max(step_before) FROM calls WHERE input_digest = ? AND exit_status = 0 AND step_before < ?"
        step: int | None = self._db.value(sql, input_digest, before)
        return step

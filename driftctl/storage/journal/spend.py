"""The journal's table of what was spent. Every total that driftctl shows comes from `Spending`."""

import json
from collections.abc import Collection

from driftctl.model.prompts import Spend
from driftctl.storage.database import Database
from driftctl.storage.journal.prompts import LATEST_OF_TASK

SCHEMA = """
CREATE TABLE spend (
    id INTEGER PRIMARY KEY, task TEXT, step INTEGER, time REAL NOT NULL, usd REAL, tokens INTEGER, session INTEGER
);
CREATE INDEX spend_by_step ON spend (step)
"""
_SUMS = """round(sum(usd), 9), sum(tokens), coalesce(sum(CASE WHEN usd IS NULL THEN tokens END), 0),
    group_concat(DISTINCT model)"""
_KNOWN_USD_BY_STEP = """SELECT step, sum(usd) AS usd FROM spend WHERE step IN (SELECT value FROM json_each(?))
    GROUP BY step HAVING count(spend.usd) AND NOT total(CASE WHEN spend.usd IS NULL THEN tokens END)"""
_AMONG_PROMPTS = "prompt IN (SELECT value FROM json_each(?))"
_ACCRUED = f"step IS NULL AND task IS ? AND prompt IS {LATEST_OF_TASK}"


class Spending:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self, task: str | None, time: float, spend: Spend, *, model: str | None = None, step: int | None = None
    ) -> None:
        """Charge the task's current prompt. `model` is kept only if it has no price."""
        self._db.run(
            "INSERT INTO spend (task, step, time, usd, tokens, model, session, prompt) VALUES (?, ?, ?, ?, ?, ?, "
            f"(SELECT max(session) FROM sessions WHERE task IS ?), {LATEST_OF_TASK})",
            *(task, step, time, spend.usd, spend.tokens, model if spend.usd is None else None, task, task),
        )

    def assign(self, task: str | None, step: int) -> None:
        """Assign to a step what the task has spent on its current prompt since its previous step."""
        self._db.run(f"UPDATE spend SET step = ? WHERE {_ACCRUED}", step, task, task)

    def accrued(self, task: str | None) -> Spend:
        """Return what `assign` would give to the task's next step."""
        return self._sum(_ACCRUED, task, task)

    def total(self) -> Spend:
        return self._sum("1")

    def of_session(self, session: int) -> Spend:
        return self._sum("session = ?", session)

    def of_prompts(self, prompts: Collection[int]) -> Spend:
        return self._sum(_AMONG_PROMPTS, json.dumps(list(prompts)))

    def by_step(self, steps: Collection[int]) -> dict[int, Spend]:
        return self._sums_by("step", "step IN (SELECT value FROM json_each(?))", json.dumps(list(steps)))

    def usd_by_step(self, steps: Collection[int]) -> dict[int, float]:
        """Return the `usd` of `by_step` where it is known, several times faster."""
        return {step: round(usd, 9) for step, usd in self._db.rows(_KNOWN_USD_BY_STEP, json.dumps(sorted(steps)))}

    def known_usd(self, steps: Collection[int]) -> float | None:
        """Return the total of `usd_by_step`, or None if that is empty."""
        usd: float | None = self._db.value(f"SELECT sum(usd) FROM ({_KNOWN_USD_BY_STEP})", json.dumps(list(steps)))
        return usd

    def by_prompt(self, prompts: Collection[int]) -> dict[int, Spend]:
        return self._sums_by("prompt", _AMONG_PROMPTS, json.dumps(list(prompts)))

    def by_session(self, first: int = 0) -> dict[int, Spend]:
        return self._sums_by("session", "session >= ?", first)

    def _sum(self, condition: str, *values: object) -> Spend:
        return _from_sums(*self._db.row(f"SELECT {_SUMS} FROM spend WHERE {condition}", *values))

    def _sums_by(self, column: str, condition: str, *values: object) -> dict[int, Spend]:
        rows = self._db.rows(f"SELECT {column}, {_SUMS} FROM spend WHERE {condition} GROUP BY {column}", *values)
        return {key: _from_sums(*sums) for key, *sums in rows}


def _from_sums(usd: float | None, tokens: int | None, unpriced: int, models: str | None) -> Spend:
    return Spend(None if unpriced else usd, tokens, usd, unpriced, tuple(sorted(models.split(","))) if models else ())

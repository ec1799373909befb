"""The journal's table of prompts, and the queries that say which prompt a step belongs to."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import compress, count, pairwise
from operator import ne

from driftctl.model.prompts import Prompt
from driftctl.storage.database import Database
from driftctl.text.redaction import redact_stored

SCHEMA = """
CREATE TABLE requests (
    id INTEGER PRIMARY KEY, session INTEGER NOT NULL, step INTEGER NOT NULL, time REAL NOT NULL, text TEXT NOT NULL
);
CREATE INDEX requests_by_session ON requests (session)
"""
LATEST_OF_TASK = "(SELECT id FROM requests WHERE task IS ? ORDER BY step DESC, id DESC LIMIT 1)"
"""A subquery for the prompt that a task is working on. Its parameter is the task."""
_COLUMNS = """id, session, step, time, text, task, client, reply,
    id = (SELECT min(id) FROM requests WHERE session = it.session)"""
# A step with no task is that of a `watch` or a `run`, which may record an agent's call before the call's hook does.
_OWNERS = """
SELECT number, coalesce(
    (SELECT CASE WHEN step_before < number THEN prompt END FROM calls
        WHERE task IS NULL AND writes AND step_after > step_before AND step_after >= number
        ORDER BY step_after LIMIT 1),
    (SELECT id FROM requests WHERE requests.task IS sessions.task AND step < number ORDER BY step DESC, id DESC LIMIT 1)
)
FROM (
    SELECT json_extract(value, '$[0]') AS number, json_extract(value, '$[1]') AS session,
        json_extract(value, '$[2]') AS made
    FROM json_each(?)
) JOIN sessions USING (session)
WHERE NOT EXISTS (SELECT 1 FROM requests WHERE step = number AND coalesce(made_step, abs(time - made) < 1e-5))
"""
# The steps at which the answer of _OWNERS can change within a session.
_OWNER_BOUNDS = """
SELECT step + value FROM requests, json_each('[0, 1]') WHERE step BETWEEN ?1 AND ?2
UNION ALL SELECT 1 + CASE value WHEN 0 THEN step_before ELSE step_after END
FROM (SELECT 1 FROM sessions WHERE task IS NULL AND session IN (SELECT value FROM json_each(?3)) LIMIT 1)
CROSS JOIN calls CROSS JOIN json_each('[0, 1]')
WHERE writes AND step_after > step_before AND step_after >= ?1 AND step_before < ?2
"""


class Prompts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, prompt: Prompt, *, made_step: bool) -> None:
        """Store a prompt under the next number. `made_step` says that its step was recorded together with it."""
        self._db.run(
            "INSERT INTO requests (session, step, time, text, task, client, made_step) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(prompt.session, prompt.step, prompt.time, prompt.text, prompt.task, prompt.client, made_step),
        )

    def set_reply(self, task: str, reply: str) -> None:
        self._db.run(f"UPDATE requests SET reply = ? WHERE id = {LATEST_OF_TASK}", reply, task)

    def last_number(self) -> int:
        return self._db.value("SELECT max(id) FROM requests") or 0

    def current_number(self, task: str | None) -> int | None:
        number: int | None = self._db.value(f"SELECT {LATEST_OF_TASK}", task)
        return number

    def get(self, number: int | None) -> Prompt | None:
        """Return a prompt to show."""
        found = self._select("WHERE id = ?", number)
        return found[0]._replace(text=redact_stored(found[0].text)) if found else None

    def all(self) -> list[Prompt]:
        return self._select("ORDER BY id")

    def numbered(self, numbers: Iterable[int]) -> list[Prompt]:
        return self._select("WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id", json.dumps(list(numbers)))

    def in_session(self, session: int) -> list[Prompt]:
        return self._select("WHERE session = ? ORDER BY id", session)

    def of_task(self, task: str | None, limit: int = -1) -> list[Prompt]:
        """Return a task's latest prompts, oldest first."""
        return self._select("WHERE task IS ? ORDER BY step DESC, id DESC LIMIT ?", task, limit)[::-1]

    def since(self, task: str | None, step: int, earlier: int) -> list[Prompt]:
        """Return a task's prompts from a step on, and some `earlier` ones, in no order."""
        before = self._select("WHERE task IS ? AND step < ? ORDER BY step DESC, id DESC LIMIT ?", task, step, earlier)
        return before + self._select("WHERE task IS ? AND step >= ?", task, step)

    def before(self, number: int, limit: int) -> list[Prompt]:
        """Return the prompts with a lower number, latest first."""
        return self._select("WHERE id < ? ORDER BY id DESC LIMIT ?", number, limit)

    def opening_text(self, session: int) -> str | None:
        first = self.get(self._db.value("SELECT min(id) FROM requests WHERE session = ?", session))
        return first.text if first else None

    def next_step(self, prompt: Prompt) -> int | None:
        """Return the step at which the same task was given its next prompt."""
        sql = "SELECT min(step) FROM requests WHERE task IS ? AND step >= ? AND id > ?"
        step: int | None = self._db.value(sql, prompt.task, prompt.step, prompt.number)
        return step

    def owners(self, steps: Sequence[tuple[int, int, float]]) -> dict[int, int]:
        """Take each step's number, session and time, in order, and return the latest prompt of its task.

        A step that was recorded with a prompt has none. Of neighbors that must have the same, only one is looked up.
        """
        if not steps:
            return {}
        numbers, sessions, _ = zip(*steps, strict=True)
        bounds = self._db.column(_OWNER_BOUNDS, numbers[0], numbers[-1], json.dumps(list(set(sessions))))
        new_sessions = compress(count(1), map(ne, sessions, sessions[1:]))
        cuts = sorted({0, *new_sessions, *(bisect_left(numbers, it) for it in bounds), len(steps)})
        found = dict(self._db.rows(_OWNERS, json.dumps([steps[it] for it in cuts[:-1]])))
        owners: dict[int, int] = {}
        for start, stop in pairwise(cuts):
            owners |= dict.fromkeys(numbers[start:stop], prompt) if (prompt := found.get(numbers[start])) else {}
        return owners

    def _select(self, clauses: str, *values: object) -> list[Prompt]:
        return list(map(Prompt._make, self._db.rows(f"SELECT {_COLUMNS} FROM requests AS it {clauses}", *values)))

"""journal.db: what cannot be worked out from the files, arrives late, or may be secret.

The journal by itself, without the store's lock: nothing that an agent does waits for a receiver.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from driftctl.model.steps import Request, Spend
from driftctl.storage.database import BUSY_TIMEOUT, Database
from driftctl.storage.journal import calls, guard_findings, runs, token_usage
from driftctl.storage.layout import JOURNAL

_SCHEMA = """
CREATE TABLE sessions (
    session INTEGER PRIMARY KEY, task TEXT, started REAL NOT NULL, active REAL NOT NULL, ended INTEGER NOT NULL
);
CREATE INDEX sessions_by_task ON sessions (task);
CREATE TABLE requests (
    id INTEGER PRIMARY KEY, session INTEGER NOT NULL, step INTEGER NOT NULL, time REAL NOT NULL, text TEXT NOT NULL
);
CREATE INDEX requests_by_session ON requests (session);
CREATE TABLE labels (id INTEGER PRIMARY KEY, step INTEGER NOT NULL, label TEXT NOT NULL);
CREATE TABLE spend (
    id INTEGER PRIMARY KEY, task TEXT, step INTEGER, time REAL NOT NULL, usd REAL, tokens INTEGER, session INTEGER
);
CREATE INDEX spend_by_step ON spend (step);
CREATE TABLE goals (id INTEGER PRIMARY KEY, step INTEGER NOT NULL, text TEXT);
CREATE TABLE dismissals (finding TEXT PRIMARY KEY) WITHOUT ROWID
"""
_SPENT = "CASE WHEN NOT max(usd IS NULL AND coalesce(tokens, 0) > 0) THEN round(sum(usd), 9) END, sum(tokens)"
"""With any tokens that have no price, the cost is unknown: a part would pass for the whole."""


class Activity(NamedTuple):
    session: int
    task: str | None
    active: float


class Journal:
    def __init__(self, path: Path, *, durable: bool = True, timeout: float = BUSY_TIMEOUT) -> None:
        self.db = Database(path, durable=durable, timeout=timeout)
        if not self.db.version:
            with self.db.transaction():
                self._create()
        self.calls = calls.Calls(self.db)
        self.runs = runs.Runs(self.db)
        self.guard_findings = guard_findings.GuardFindings(self.db)
        self.replies = token_usage.Replies(self.db)
        self.identity: str = self.db.get("identity")
        """Tells the index when the journal that it was built from has been replaced."""

    def _create(self) -> None:
        if not self.db.version:  # A hook may have got in first.
            self.db.create(";".join((_SCHEMA, calls.SCHEMA, runs.SCHEMA, guard_findings.SCHEMA, token_usage.SCHEMA)))
            self.db.put("identity", os.urandom(8).hex())
            self.db.set_version(1)

    def latest_session(self, task: str | None) -> Activity | None:
        row = self.db.row("SELECT session, task, active FROM sessions WHERE task IS ? ORDER BY 1 DESC LIMIT 1", task)
        return row and Activity(*row)

    def most_recently_active(self) -> Activity | None:
        row = self.db.row("SELECT session, task, active FROM sessions ORDER BY active DESC, session DESC LIMIT 1")
        return row and Activity(*row)

    def running(self, since: float) -> Activity | None:
        """The latest session to have been active after that time, of those that no client has ended."""
        sql = "SELECT session, task, active FROM sessions WHERE active > ? AND NOT ended ORDER BY 3 DESC, 1 DESC"
        row = self.db.row(f"{sql} LIMIT 1", since)
        return row and Activity(*row)

    def end_session(self, session: int) -> None:
        """Until it is next active."""
        self.db.run("UPDATE sessions SET ended = 1 WHERE session = ?", session)

    def last_session_number(self) -> int:
        return self.db.value("SELECT max(session) FROM sessions") or 0

    def note_activity(self, session: int, task: str | None, time: float) -> None:
        self.db.run(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, 0) "
            "ON CONFLICT (session) DO UPDATE SET active = max(active, excluded.active), ended = 0",
            *(session, task, time, time),
        )

    def tasks(self) -> dict[int, str | None]:
        """By session."""
        return dict(self.db.rows("SELECT session, task FROM sessions"))

    def task_of(self, session: int) -> str | None:
        task: str | None = self.db.value("SELECT task FROM sessions WHERE session = ?", session)
        return task

    def add_request(self, session: int, step: int, time: float, text: str) -> None:
        self.db.run("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", session, step, time, text)

    def requests(self) -> list[Request]:
        first = "id = (SELECT min(id) FROM requests WHERE session = it.session)"
        rows = self.db.rows(f"SELECT id, session, step, text, {first} FROM requests AS it ORDER BY id")
        return [Request(number, session, step, text, bool(opens)) for number, session, step, text, opens in rows]

    def opening_request(self, session: int) -> str | None:
        text: str | None = self.db.value("SELECT text FROM requests WHERE session = ? ORDER BY id LIMIT 1", session)
        return text

    def last_request_number(self) -> int:
        return self.db.value("SELECT max(id) FROM requests") or 0

    def add_label(self, step: int, label: str) -> None:
        self.db.run("INSERT INTO labels VALUES (NULL, ?, ?)", step, label)

    def labelled(self, label: str) -> int | None:
        """A label that was given twice means its latest step."""
        step: int | None = self.db.value("SELECT step FROM labels WHERE label = ? ORDER BY id DESC LIMIT 1", label)
        return step

    def labels(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        for step, label in self.db.rows("SELECT step, label FROM labels GROUP BY 1, 2 ORDER BY max(id)"):
            found[step].append(label)
        return dict(found)

    def add_spend(self, task: str | None, time: float, spend: Spend) -> None:
        session = "(SELECT max(session) FROM sessions WHERE task IS ?)"
        self.db.run(
            f"INSERT INTO spend VALUES (NULL, ?, NULL, ?, ?, ?, {session})", task, time, spend.usd, spend.tokens, task
        )

    def settle_spend(self, task: str | None, step: int) -> None:
        """Spending accrues until the task next records a step."""
        self.db.run("UPDATE spend SET step = ? WHERE step IS NULL AND task IS ?", step, task)

    def spend(self, first: int = 1) -> dict[int, Spend]:
        """By step, from the first on."""
        sql = f"SELECT step, {_SPENT} FROM spend WHERE step >= ? GROUP BY step"
        return {step: Spend(usd, tokens) for step, usd, tokens in self.db.rows(sql, first)}

    def spend_by_session(self) -> dict[int, Spend]:
        sql = f"SELECT session, {_SPENT} FROM spend GROUP BY session"
        return {session: Spend(usd, tokens) for session, usd, tokens in self.db.rows(sql)}

    def accrued_spend(self, task: str | None) -> Spend:
        """Since the task last recorded a step."""
        sql = f"SELECT {_SPENT} FROM spend WHERE step IS NULL AND task IS ?"
        return Spend(*self.db.row(sql, task))

    def whole_spend(self) -> Spend:
        return Spend(*self.db.row(f"SELECT {_SPENT} FROM spend"))

    def total_spend(self) -> Spend:
        """For a counter, which may only rise: its dollars leave out what has no price."""
        return Spend(*self.db.row("SELECT round(sum(usd), 9), sum(tokens) FROM spend"))

    def set_goal(self, step: int, text: str | None) -> None:
        """It applies to the steps after this one. None clears it."""
        self.db.run("INSERT INTO goals VALUES (NULL, ?, ?)", step, text)

    def goals(self) -> list[tuple[int, str | None]]:
        return self.db.rows("SELECT step, text FROM goals ORDER BY id")

    def dismiss(self, findings: Iterable[str]) -> None:
        self.db.many("INSERT OR IGNORE INTO dismissals VALUES (?)", ((finding,) for finding in findings))

    def dismissed(self) -> set[str]:
        return set(self.db.column("SELECT finding FROM dismissals"))

    def git_positions(self) -> dict[str, dict[str, Any]]:
        """Where each of the project's repositories stood at the latest snapshot."""
        return dict(self.db.get("git_positions", {}))

    def set_git_positions(self, positions: dict[str, dict[str, Any]]) -> None:
        self.db.put("git_positions", positions)


@contextmanager
def open_journal(store_dir: Path, *, lock_timeout: float = BUSY_TIMEOUT, durable: bool = True) -> Iterator[Journal]:
    """Open the journal alone, without the store's lock. It is created if it does not exist."""
    journal = Journal(store_dir / JOURNAL, durable=durable, timeout=lock_timeout)
    with closing(journal.db):
        yield journal


def open_existing_journal(
    store_dir: Path, *, lock_timeout: float = BUSY_TIMEOUT, durable: bool = True
) -> AbstractContextManager[Journal | None]:
    """Like `open_journal`, but it gives None if nothing has been recorded."""
    exists = (store_dir / JOURNAL).exists()
    return open_journal(store_dir, lock_timeout=lock_timeout, durable=durable) if exists else nullcontext()

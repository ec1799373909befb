"""journal.db, which holds data that cannot be derived from the files, arrives after its step, or may be secret."""

import os
from _thread import get_ident
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from driftctl.storage.database import BUSY_TIMEOUT, Database, file_identity
from driftctl.storage.journal import calls, evidence, guard_findings, prompts, runs, spend, token_usage
from driftctl.storage.layout import FORMAT, JOURNAL, upgrade_manifest
from driftctl.text.redaction import redact_name

_SCHEMA = """
CREATE TABLE sessions (
    session INTEGER PRIMARY KEY, task TEXT, started REAL NOT NULL, active REAL NOT NULL, ended INTEGER NOT NULL
);
CREATE INDEX sessions_by_task ON sessions (task);
CREATE TABLE labels (id INTEGER PRIMARY KEY, step INTEGER NOT NULL, label TEXT NOT NULL);
CREATE TABLE goals (id INTEGER PRIMARY KEY, step INTEGER NOT NULL, text TEXT);
CREATE TABLE dismissals (finding TEXT PRIMARY KEY) WITHOUT ROWID
"""
_FULL_SCHEMA = ";".join((_SCHEMA, *(it.SCHEMA for it in (prompts, spend, calls, runs, guard_findings, token_usage))))


class Activity(NamedTuple):
    session: int
    task: str | None
    active: float


class Journal:
    def __init__(self, path: Path, *, durable: bool = True, timeout: float = BUSY_TIMEOUT) -> None:
        self.db = Database(path, durable=durable, timeout=timeout)
        if self.db.version < FORMAT:
            self._create_or_migrate()
        self.prompts = prompts.Prompts(self.db)
        self.evidence = evidence.EvidenceTable(self.db)
        self.spend = spend.Spending(self.db)
        self.calls = calls.Calls(self.db)
        self.runs = runs.Runs(self.db)
        self.guard_findings = guard_findings.GuardFindings(self.db)
        self.replies = token_usage.Replies(self.db)
        self.identity: str = self.db.get("identity")
        """A random id, by which the index detects that the journal has been replaced."""

    def _create_or_migrate(self) -> None:
        from driftctl.storage.journal.migrations import migrate  # It runs once in the life of a store.

        with self.db.transaction():  # Another process may have done the work while this one waited for the lock.
            if not self.db.version:
                self.db.create(_FULL_SCHEMA)
                self.db.put("identity", os.urandom(8).hex())
            if self.db.version < FORMAT:
                upgrade_manifest(self.db.path.parent)
                migrate(self.db)

    def latest_session(self, task: str | None) -> Activity | None:
        return self._first_session("WHERE task IS ? ORDER BY session DESC", task)

    def most_recently_active(self) -> Activity | None:
        return self._first_session("ORDER BY active DESC, session DESC")

    def active_session(self, since: float) -> Activity | None:
        """Return the session that was active last, if that was after `since`. Skip those that a client has ended."""
        return self._first_session("WHERE active > ? AND NOT ended ORDER BY active DESC, session DESC", since)

    def _first_session(self, clauses: str, *values: object) -> Activity | None:
        row = self.db.row(f"SELECT session, task, active FROM sessions {clauses} LIMIT 1", *values)
        return row and Activity(*row)

    def end_session(self, session: int) -> None:
        """Mark a session as ended. New activity reopens it."""
        self.db.run("UPDATE sessions SET ended = 1 WHERE session = ?", session)

    def last_session_number(self) -> int:
        return self.db.value("SELECT max(session) FROM sessions") or 0

    def record_activity(self, session: int, task: str | None, time: float) -> None:
        self.db.run(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, 0) "
            "ON CONFLICT (session) DO UPDATE SET active = max(active, excluded.active), ended = 0",
            *(session, task, time, time),
        )

    def tasks(self) -> dict[int, str | None]:
        return dict(self.db.rows("SELECT session, task FROM sessions"))

    def has_session(self, session: int) -> bool:
        return bool(self.db.row("SELECT 1 FROM sessions WHERE session = ?", session))

    def sessions_of(self, task: str | None, first: int) -> list[int]:
        return self.db.column("SELECT session FROM sessions WHERE task IS ? AND session >= ?", task, first)

    def task_of(self, session: int) -> str | None:
        task: str | None = self.db.value("SELECT task FROM sessions WHERE session = ?", session)
        return task

    def add_label(self, step: int, label: str) -> None:
        self.db.run("INSERT INTO labels VALUES (NULL, ?, ?)", step, redact_name(label))

    def step_with_label(self, label: str) -> int | None:
        """Return the step that was most recently given this label."""
        wanted = redact_name(label)
        sql = "SELECT step, label FROM labels ORDER BY id DESC"
        return next((step for step, it in self.db.rows(sql) if redact_name(it) == wanted), None)

    def labels(self) -> dict[int, list[str]]:
        by_step = defaultdict(list)
        for step, label in self.db.rows("SELECT step, label FROM labels GROUP BY 1, 2 ORDER BY max(id)"):
            by_step[step].append(redact_name(label))
        return dict(by_step)

    def set_goal(self, step: int, text: str | None) -> None:
        """Set the goal for the steps after `step`. None clears it."""
        self.db.run("INSERT INTO goals VALUES (NULL, ?, ?)", step, text)

    def goals(self) -> list[tuple[int, str | None]]:
        return self.db.rows("SELECT step, text FROM goals ORDER BY id")

    def dismiss(self, findings: Iterable[str]) -> None:
        self.db.many("INSERT OR IGNORE INTO dismissals VALUES (?)", ((finding,) for finding in findings))

    def undismiss(self, findings: Iterable[str]) -> None:
        self.db.many("DELETE FROM dismissals WHERE finding = ?", ((finding,) for finding in findings))

    def dismissed(self) -> set[str]:
        return set(self.db.column("SELECT finding FROM dismissals"))

    def git_positions(self) -> dict[str, dict[str, Any]]:
        """Return the position of each of the project's git repositories at the latest snapshot."""
        return dict(self.db.get("git_positions", {}))

    def set_git_positions(self, positions: dict[str, dict[str, Any]]) -> None:
        self.db.put("git_positions", positions)


class KeptJournal:
    """Until it is closed, `open_journal` lends its connection to this thread, with the statements already compiled."""

    def __init__(self, store_dir: Path) -> None:
        self._journal, self._key = Journal(store_dir / JOURNAL, durable=False), (store_dir, get_ident())
        self._identity = file_identity(str(self._journal.db.path))
        self._is_borrowed = False
        _KEPT_JOURNALS[self._key] = self

    def is_available(self) -> bool:
        is_same_file = self._identity and self._identity == file_identity(str(self._journal.db.path))
        return bool(is_same_file) and not self._is_borrowed

    @contextmanager
    def borrowed(self, lock_timeout: float) -> Iterator[Journal]:
        self._is_borrowed = True
        try:
            with self._journal.db.busy_timeout(lock_timeout):
                yield self._journal
        finally:
            self._is_borrowed = False
            if _KEPT_JOURNALS.get(self._key) is not self:
                self._journal.db.close()

    def close(self) -> None:
        del _KEPT_JOURNALS[self._key]
        if not self._is_borrowed:
            self._journal.db.close()


_KEPT_JOURNALS: dict[tuple[Path, int], KeptJournal] = {}


@contextmanager
def open_journal(store_dir: Path, *, lock_timeout: float = BUSY_TIMEOUT, durable: bool = True) -> Iterator[Journal]:
    """Open the journal alone, without the store's lock. It is created if it does not exist."""
    if not durable and (kept := _KEPT_JOURNALS.get((store_dir, get_ident()))) and kept.is_available():
        with kept.borrowed(lock_timeout) as journal:
            yield journal
        return
    journal = Journal(store_dir / JOURNAL, durable=durable, timeout=lock_timeout)
    with closing(journal.db):
        yield journal


def open_existing_journal(
    store_dir: Path, *, lock_timeout: float = BUSY_TIMEOUT, durable: bool = True
) -> AbstractContextManager[Journal | None]:
    """Open the journal as `open_journal` does, but yield None instead of creating it."""
    exists = (store_dir / JOURNAL).exists()
    return open_journal(store_dir, lock_timeout=lock_timeout, durable=durable) if exists else nullcontext()

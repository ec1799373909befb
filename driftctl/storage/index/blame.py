"""The index tables that record which step added each line (its origin), and what each step changed."""

import json
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

from driftctl.model.changes import LineDelta
from driftctl.model.goal import FileWork, StepWork
from driftctl.model.steps import Cause, Step
from driftctl.storage.database import Database
from driftctl.system.paths import encode

SCHEMA = """
CREATE TABLE origins (path PATH_BLOB PRIMARY KEY, lines BLOB);
CREATE TABLE gone (id INTEGER PRIMARY KEY, hash INTEGER, origin INTEGER, step INTEGER, path PATH_BLOB, charged INTEGER);
CREATE INDEX gone_by_hash ON gone (hash, step);
CREATE TABLE traffic (step INTEGER, path PATH_BLOB, arrived BLOB, departed BLOB);
CREATE TABLE work (
    step INTEGER PRIMARY KEY, session INTEGER, cause TEXT, added INTEGER, alive INTEGER, last_loss INTEGER
);
CREATE INDEX work_by_session ON work (session);
CREATE TABLE work_files (step INTEGER PRIMARY KEY, files JSON_TEXT)
"""


class BlameTable:
    """Origin 0 marks a line from the baseline or from git, or a trivial line such as a lone bracket."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def origins(self, path: str, count: int) -> list[int]:
        packed = self._db.value("SELECT lines FROM origins WHERE path = ?", encode(path))
        origins = array("i", zlib.decompress(packed)).tolist() if packed else []
        return origins if len(origins) == count else [0] * count

    def put(self, path: str, origins: Sequence[int]) -> None:
        if any(origins):
            packed = zlib.compress(array("i", origins), 1)
            self._db.run("INSERT OR REPLACE INTO origins VALUES (?, ?)", encode(path), packed)
        else:
            self._db.run("DELETE FROM origins WHERE path = ?", encode(path))

    def record_deleted(self, step: int, path: str, lines: Iterable[tuple[int, int]], *, is_loss: bool) -> None:
        """Record the lines that a step deleted from a file, each given as its hash and origin."""
        rows = ((line_hash, origin, step, encode(path), is_loss) for line_hash, origin in lines)
        self._db.many("INSERT INTO gone VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def pop_deleted(self, line_hash: int, path: str, since: int) -> tuple[int, bool] | None:
        """Remove the latest deleted line with this hash, preferably from `path`. Return its origin and `is_loss`."""
        sql = "SELECT id, origin, charged FROM gone WHERE hash = ? AND step >= ? ORDER BY path = ? DESC, step DESC, id"
        if row := self._db.row(f"{sql} LIMIT 1", line_hash, since, encode(path)):
            self._db.run("DELETE FROM gone WHERE id = ?", row[0])
        return (row[1], row[2]) if row else None

    def add_line_deltas(self, deltas: Iterable[LineDelta], forget_before: int) -> None:
        self._db.run("DELETE FROM traffic WHERE step < ?", forget_before)
        rows = ((it.step, encode(it.path), array("q", it.added), array("q", it.removed)) for it in deltas)
        self._db.many("INSERT INTO traffic VALUES (?, ?, ?, ?)", rows)

    def rename_line_deltas(self, renames: Iterable[tuple[str, str]]) -> None:
        """Follow renamed files, so that a rename does not look like lines moving to another file."""
        rows = ((encode(new), encode(old)) for old, new in renames)
        self._db.many("UPDATE traffic SET path = ? WHERE path = ?", rows)

    def line_deltas(self, first: int, last: int) -> list[LineDelta]:
        rows = self._db.rows("SELECT * FROM traffic WHERE step BETWEEN ? AND ? ORDER BY rowid", first, last)
        return [LineDelta(step, path, *(frozenset(array("q", it)) for it in hashes)) for step, path, *hashes in rows]

    def add_work(self, step: Step, files: Sequence[FileWork]) -> None:
        self._db.run("INSERT INTO work VALUES (?, ?, ?, 0, 0, NULL)", step.number, step.session, step.cause.value)
        self._db.run("INSERT INTO work_files VALUES (?, ?)", step.number, json.dumps([vars(it) for it in files]))

    def adjust_line_counts(self, step: int, added: Counter[int], alive: Counter[int]) -> None:
        """Apply the changes that `step` made to the line counts of steps. Both mappings are keyed by origin."""
        sql = "UPDATE work SET added = added + ?, alive = alive + ?, last_loss = coalesce(?, last_loss) WHERE step = ?"
        changed = (origin for origin in {*added, *alive} if added[origin] or alive[origin])
        self._db.many(sql, ((added[it], alive[it], step if alive[it] < added[it] else None, it) for it in changed))

    def lines_added_in_session(self, session: int, before: int) -> dict[int, int]:
        return dict(self._db.rows("SELECT step, added FROM work WHERE session = ? AND step < ?", session, before))

    def work(self, first: int, last: int) -> list[StepWork]:
        rows = self._db.rows(
            "SELECT step, session, cause, files, added, alive, last_loss FROM work JOIN work_files USING (step) "
            "WHERE step BETWEEN ? AND ? ORDER BY step",
            *(first, last),
        )
        return [
            StepWork(step, session, Cause(cause), [FileWork(**file) for file in files], *counts)
            for step, session, cause, files, *counts in rows
        ]

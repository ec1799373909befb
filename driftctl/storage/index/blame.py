"""The part of the index that knows which step added each line, and what each step did."""

import json
import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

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


class GoneLine(NamedTuple):
    hash: int
    origin: int
    step: int
    path: str
    charged: bool
    """Counted against its origin. A line that git took away lives on in another branch."""


class BlameTable:
    """Origin 0 is the baseline, git, or a line that says nothing."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, path: str, count: int) -> list[int]:
        packed = self._db.value("SELECT lines FROM origins WHERE path = ?", encode(path))
        origins = array("i", zlib.decompress(packed)).tolist() if packed else []
        return origins if len(origins) == count else [0] * count

    def put(self, path: str, origins: Sequence[int]) -> None:
        if any(origins):
            packed = zlib.compress(array("i", origins), 1)
            self._db.run("INSERT OR REPLACE INTO origins VALUES (?, ?)", encode(path), packed)
        else:
            self._db.run("DELETE FROM origins WHERE path = ?", encode(path))

    def record_deleted(self, lines: Iterable[GoneLine]) -> None:
        rows = ((it.hash, it.origin, it.step, encode(it.path), it.charged) for it in lines)
        self._db.many("INSERT INTO gone VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def pop_deleted(self, line_hash: int, path: str, since: int) -> GoneLine | None:
        """Takes the latest such line out of those that are gone, from the same file if there is one."""
        row = self._db.row(
            "SELECT id, hash, origin, step, path, charged FROM gone WHERE hash = ? AND step >= ? "
            "ORDER BY path = ? DESC, step DESC, id LIMIT 1",
            *(line_hash, since, encode(path)),
        )
        if row:
            self._db.run("DELETE FROM gone WHERE id = ?", row[0])
        return row and GoneLine(*row[1:])

    def add_traffic(self, traffic: Iterable[LineDelta], forget_before: int) -> None:
        self._db.run("DELETE FROM traffic WHERE step < ?", forget_before)
        rows = ((it.step, encode(it.path), _packed(it.arrived), _packed(it.left)) for it in traffic)
        self._db.many("INSERT INTO traffic VALUES (?, ?, ?, ?)", rows)

    def rename_traffic(self, renames: Iterable[tuple[str, str]]) -> None:
        """A file under a new name is not another place."""
        self._db.many(
            "UPDATE traffic SET path = ? WHERE path = ?", ((encode(new), encode(old)) for old, new in renames)
        )

    def traffic(self, first: int, last: int) -> list[LineDelta]:
        rows = self._db.rows("SELECT * FROM traffic WHERE step BETWEEN ? AND ? ORDER BY rowid", first, last)
        return [
            LineDelta(step, path, frozenset(array("q", came)), frozenset(array("q", went)))
            for step, path, came, went in rows
        ]

    def add_work(self, step: Step, files: Sequence[FileWork]) -> None:
        self._db.run("INSERT INTO work VALUES (?, ?, ?, 0, 0, NULL)", step.number, step.session, step.cause.value)
        self._db.run("INSERT INTO work_files VALUES (?, ?)", step.number, json.dumps([vars(it) for it in files]))

    def adjust(self, step: int, added: Mapping[int, int], alive: Mapping[int, int]) -> None:
        """What a step did to the counts of lines, by the step that they came from."""
        self._db.many(
            "UPDATE work SET added = added + ?, alive = alive + ?, last_loss = coalesce(?, last_loss) WHERE step = ?",
            (
                (added.get(it, 0), alive.get(it, 0), step if alive.get(it, 0) < added.get(it, 0) else None, it)
                for it in {*added, *alive}
                if added.get(it) or alive.get(it)
            ),
        )

    def session_lines(self, session: int, before: int) -> dict[int, int]:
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


def _packed(hashes: Iterable[int]) -> bytes:
    return array("q", hashes).tobytes()

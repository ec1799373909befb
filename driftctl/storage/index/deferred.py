"""The index tables for steps that were too large to read at once, and for the files that they still lack."""

from collections.abc import Iterable
from typing import NamedTuple

from driftctl.storage.database import Database
from driftctl.storage.index.steps import select_by_paths
from driftctl.system.paths import encode

SCHEMA = """
CREATE TABLE unfinished (step INTEGER PRIMARY KEY, files INTEGER, since INTEGER);
CREATE TABLE deferred (
    path PATH_BLOB PRIMARY KEY, step INTEGER, stamp INTEGER, size INTEGER, existed INTEGER
) WITHOUT ROWID
"""
MISSED = 0
"""The step of a file that changed before it was read. The next snapshot has to look at it."""
_LARGE_FILE = 256 << 10


class DeferredFile(NamedTuple):
    path: str
    step: int
    stamp: int
    """Its stamp when the step was recorded. With another, the file on disk is no longer the step's version."""
    size: int
    existed: bool
    """Whether an earlier step should have had it."""


class Progress(NamedTuple):
    step: int
    files: int
    """All the files that were deferred, in this step and in later ones."""
    files_left: int
    bytes_left: int


class DeferredTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, step: int, files: list[DeferredFile], since: int) -> None:
        """Call this before the step is published. `since` is the time of the scan before the step."""
        with self._db.transaction():
            self._db.run("INSERT INTO unfinished VALUES (?, ?, ?)", step, len(files), since)
            # sqlite3 looks for an adapter for each `bytes` or `bool`, which takes longer than storing the row.
            rows = [(bytearray(encode(path)), step, stamp, size, +existed) for path, _, stamp, size, existed in files]
            self._db.insert("INSERT OR REPLACE INTO deferred", rows)

    def drop_unpublished(self, last_step: int) -> None:
        """Forget the files of a step whose snapshot failed. They still count as changed."""
        if self._db.row("SELECT 1 FROM unfinished WHERE step > ?", last_step):
            with self._db.transaction():
                for table in ("unfinished", "deferred"):
                    self._db.run(f"DELETE FROM {table} WHERE step > ?", last_step)

    def first_unfinished(self) -> int:
        return self._db.value("SELECT min(step) FROM unfinished JOIN steps USING (step)") or 0

    def is_empty(self) -> bool:
        return not self._db.row("SELECT 1 FROM unfinished UNION ALL SELECT 1 FROM deferred LIMIT 1")

    def progress(self) -> Progress | None:
        if not (step := self.first_unfinished()):
            return None
        left, size = self._db.row("SELECT count(*), total(size) FROM deferred WHERE step != ?", MISSED)
        return Progress(step, self._db.value("SELECT sum(files) FROM unfinished") or left, left, int(size))

    def previous_scan_time(self, step: int) -> int:
        return int(self._db.value("SELECT since FROM unfinished WHERE step = ?", step))

    def of_step(self, step: int, limit: int = -1) -> list[DeferredFile]:
        """Return small files before large ones, since they are the ones that get edited."""
        sql = "SELECT * FROM deferred WHERE step = ? AND (size > ?) = ? ORDER BY path LIMIT ?"
        rows = self._db.rows(sql, step, _LARGE_FILE, False, limit)
        rows += self._db.rows(sql, step, _LARGE_FILE, True, limit - len(rows))
        return list(map(DeferredFile._make, rows))

    def among(self, paths: Iterable[str]) -> dict[str, DeferredFile]:
        rows = select_by_paths(self._db, "SELECT * FROM deferred WHERE path IN ({})", paths)
        return {row[0]: DeferredFile._make(row) for row in rows}

    def below(self, folder: str, limit: int) -> list[DeferredFile]:
        sql = "SELECT * FROM deferred WHERE path > ? AND path < ? LIMIT ?"
        return list(map(DeferredFile._make, self._db.rows(sql, encode(f"{folder}/"), encode(f"{folder}0"), limit)))

    def mark_missed(self, paths: Iterable[str]) -> None:
        self._db.many("UPDATE deferred SET step = ? WHERE path = ?", ((MISSED, encode(it)) for it in paths))

    def remove(self, paths: Iterable[str]) -> None:
        self._db.many("DELETE FROM deferred WHERE path = ?", ((encode(it),) for it in paths))

    def finish(self, step: int) -> None:
        self._db.run("DELETE FROM unfinished WHERE step = ?", step)

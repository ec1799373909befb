"""The index table that caches how many lines each analyzed change adds and removes."""

from driftctl.model.steps import Change
from driftctl.storage.database import Database

SCHEMA = "CREATE TABLE line_counts (blobs TEXT PRIMARY KEY, added INTEGER, removed INTEGER) WITHOUT ROWID"


class LineCountTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, change: Change) -> tuple[int, int] | None:
        sql = "SELECT added, removed FROM line_counts WHERE blobs = ?"
        counts: tuple[int, int] | None = self._db.row(sql, _blob_pair(change))
        return counts

    def put(self, change: Change, added: int, removed: int) -> None:
        self._db.run("INSERT OR REPLACE INTO line_counts VALUES (?, ?, ?)", _blob_pair(change), added, removed)


def _blob_pair(change: Change) -> str:
    return " ".join(it.blob[:16] if it else "" for it in (change.before, change.after))

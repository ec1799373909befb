"""The index table that lists every file of any kind, as of the last analyzed step. Imports are resolved against it."""

from collections.abc import Mapping

from driftctl.model.steps import Entry
from driftctl.storage.database import Database
from driftctl.system.paths import basename, encode, folder_of

SCHEMA = """
CREATE TABLE tree (folder PATH_BLOB, name PATH_BLOB, blob TEXT, mode INTEGER, PRIMARY KEY (folder, name)) WITHOUT ROWID;
CREATE INDEX tree_by_name ON tree (name)
"""


class TreeTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def update(self, entries: Mapping[str, Entry | None]) -> None:
        self._db.many(
            "DELETE FROM tree WHERE folder = ? AND name = ?", (_key(p) for p, it in entries.items() if not it)
        )
        rows = ((*_key(path), *entry) for path, entry in entries.items() if entry)
        self._db.many("INSERT OR REPLACE INTO tree VALUES (?, ?, ?, ?)", rows)

    def entry(self, path: str) -> Entry | None:
        row = self._db.row("SELECT blob, mode FROM tree WHERE folder = ? AND name = ?", *_key(path))
        return Entry(*row) if row else None

    def entries(self) -> dict[str, Entry]:
        rows = self._db.rows("SELECT folder, name, blob, mode FROM tree")
        return {_path(folder, name): Entry(blob, mode) for folder, name, blob, mode in rows}

    def files_in(self, folder: str) -> list[str]:
        return self._paths("folder = ?", encode(folder))

    def files_below(self, folder: str, limit: int) -> list[str]:
        start = encode(folder)
        deeper = self._paths("folder > ? AND folder < ? LIMIT ?", start + b"/", start + b"0", limit)
        return [*self._paths("folder = ? LIMIT ?", start, limit), *deeper][:limit]

    def files_named(self, name: str) -> list[str]:
        return self._paths("name = ?", encode(name))

    def _paths(self, condition: str, *values: bytes | int) -> list[str]:
        return [_path(*row) for row in self._db.rows(f"SELECT folder, name FROM tree WHERE {condition}", *values)]


def _key(path: str) -> tuple[bytes, bytes]:
    return encode(folder_of(path)), encode(basename(path))


def _path(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name

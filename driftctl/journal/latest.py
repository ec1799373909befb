"""Asking the index about a few of the files at the last step, at a cost that does not depend on the rest."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from driftctl.journal.database import Database
from driftctl.model.paths import encode
from driftctl.model.steps import Entry

_BATCH = 500


def files_among(db: Database, paths: Collection[str]) -> tuple[dict[str, Entry], dict[str, str]]:
    """With the stamps under which they need not be read again."""
    rows = list(_rows(db, "SELECT path, blob, mode, stamp FROM files WHERE path IN ({})", list(paths)))
    return {row[0]: Entry(row[1], row[2]) for row in rows}, {row[0]: row[3] for row in rows}


def permissions_among(db: Database, paths: Collection[str]) -> dict[str, int]:
    rows = _rows(db, "SELECT path, value, max(step) FROM permissions WHERE path IN ({}) GROUP BY path", list(paths))
    return {path: bits for path, bits, _ in rows if bits is not None}


def has_files(db: Database) -> bool:
    return bool(db.row("SELECT 1 FROM files LIMIT 1"))


def holds_others(db: Database, folder: str, paths: Collection[str]) -> bool:
    """Whether a stored file below the folder is not among the paths."""
    after, end = encode(f"{folder}/"), encode(f"{folder}0")
    while found := db.column("SELECT path FROM files WHERE path > ? AND path < ? ORDER BY path LIMIT 50", after, end):
        if any(path not in paths for path in found):
            return True
        after = encode(found[-1])
    return False


def paths_touched_after(db: Database, step: int) -> set[str]:
    """Those whose content, permissions or skipping a later step changed. A folder ends in a slash."""
    renamed = "SELECT renamed_from FROM changes WHERE step > ? AND renamed_from IS NOT NULL"
    queries = (*(f"SELECT path FROM {table} WHERE step > ?" for table in ("changes", "permissions", "skips")), renamed)
    return {path for sql in queries for path in db.column(sql, step)}


def _rows(db: Database, sql: str, paths: Sequence[str]) -> Iterator[Any]:
    for start in range(0, len(paths), _BATCH):
        batch = [encode(path) for path in paths[start : start + _BATCH]]
        yield from db.rows(sql.format(",".join("?" * len(batch))), *batch)

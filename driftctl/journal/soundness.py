"""Whether a database file is whole, and saving what can be read of one that is not."""

from contextlib import closing, suppress
from pathlib import Path

from driftctl.journal.database import Database
from driftctl.model.errors import DamagedDatabase, DatabaseFailure

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"


def fault_in(path: Path) -> str | None:
    """For a file that exists."""
    try:
        with closing(Database(path, durable=True)) as db:
            verdict: str = db.value("PRAGMA integrity_check(1)")
            return None if verdict == "ok" else verdict.splitlines()[-1]
    except DamagedDatabase as damage:
        return str(damage.__cause__)
    except UnicodeDecodeError:
        return "its schema is not text"


def is_blank(path: Path) -> bool:
    """Missing, or cut to nothing. SQLite takes either for a new database."""
    if not path.exists():
        return True
    with suppress(DatabaseFailure, ValueError), closing(Database(path, durable=True)) as db:
        return not db.version
    return False


def copy_readable_rows(damaged: Path, fresh: Database) -> int:
    """Into the tables of the same names. Returns how many there were."""
    copied = 0
    with suppress(DatabaseFailure, ValueError), closing(Database(damaged, durable=True)) as old, fresh.transaction():
        for table in fresh.column(_TABLES):
            # A unary plus keeps a value from being converted by its column's declared type.
            columns = [f'+"{row[1]}"' for row in fresh.rows(f"PRAGMA table_info({table})")]
            with suppress(DatabaseFailure):
                rows = old.rows(f"SELECT {', '.join(columns)} FROM {table} NOT INDEXED")
                fresh.many(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
                copied += len(rows)
    return copied

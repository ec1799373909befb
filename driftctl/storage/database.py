"""A SQLite connection that raises readable errors, and functions to check, discard and salvage database files."""

import json
import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from driftctl.system.errors import DamagedDatabase, DatabaseFailure, DriftError
from driftctl.system.paths import decode

IN_MEMORY = Path(":memory:")
_CORRUPTION_ERRORS = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
BUSY_TIMEOUT = 30.0
_INSERT_ROWS = 50
_META_TABLE = "CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID"

sqlite3.register_converter("PATH_BLOB", decode)
sqlite3.register_converter("JSON_TEXT", json.loads)


class Database:
    """A PATH_BLOB column takes an encoded path, and a JSON_TEXT column takes JSON text. Both are decoded on reading."""

    def __init__(self, path: Path, *, durable: bool, timeout: float = BUSY_TIMEOUT) -> None:
        self.path = path
        self._changes_at_checkpoint = 0
        try:
            self._connection = sqlite3.connect(
                path, timeout=timeout, isolation_level=None, detect_types=sqlite3.PARSE_DECLTYPES
            )
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error
        try:
            if sys.platform == "darwin":
                self.run("PRAGMA fullfsync = ON")
            self.run("PRAGMA journal_mode = WAL")
            self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.run("PRAGMA cache_size = -32000")
            if not durable:
                self.run("PRAGMA temp_store = MEMORY")  # Otherwise each nested transaction writes a temporary file.
        except DriftError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    run = rows

    def row(self, sql: str, *values: object) -> Any:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        return (self.row(sql, *values) or (None,))[0]

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    def insert(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Run `INSERT INTO table` or the like. Many rows in one statement take half the time of one in each."""
        row, batched = f"({', '.join('?' * len(rows[0]))})" if rows else "", len(rows) - len(rows) % _INSERT_ROWS
        batches = ([*chain.from_iterable(rows[n : n + _INSERT_ROWS])] for n in range(0, batched, _INSERT_ROWS))
        if batched:
            self.many(f"{statement} VALUES {', '.join([row] * _INSERT_ROWS)}", batches)
        if batched < len(rows):
            self.many(f"{statement} VALUES {row}", rows[batched:])

    def run_all(self, statements: str) -> None:
        """Run statements that are separated by semicolons. Unlike `executescript`, this does not commit."""
        for statement in statements.split(";"):
            self.run(statement)

    def create(self, schema: str) -> None:
        self.run_all(f"{_META_TABLE}; {schema}; PRAGMA user_version = 1")

    @property
    def version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def get(self, key: str, default: Any = None) -> Any:
        found = self.value("SELECT value FROM meta WHERE key = ?", key)
        return default if found is None else json.loads(found)

    def put(self, key: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes, or roll them back if it raises. Transactions can be nested."""
        # Hooks write without the store's lock. SQLite waits for them only if the write lock precedes any read.
        is_outermost = not self._connection.in_transaction
        try:
            self.run("BEGIN IMMEDIATE" if is_outermost else "SAVEPOINT work")
            yield
            self.run("COMMIT" if is_outermost else "RELEASE work")
        except BaseException:
            if self._connection.in_transaction:
                for statement in ("ROLLBACK",) if is_outermost else ("ROLLBACK TO work", "RELEASE work"):
                    self.run(statement)
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Give every query in the block the same view, whatever other processes write meanwhile."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN")
        try:
            yield
        finally:
            self.run("COMMIT")

    @contextmanager
    def busy_timeout(self, seconds: float) -> Iterator[None]:
        """Limit how long statements in the block wait for another writer."""
        self.run(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
        try:
            yield
        finally:
            with suppress(DriftError):  # The block may have closed the database in order to recreate it.
                self.run(f"PRAGMA busy_timeout = {BUSY_TIMEOUT * 1000:.0f}")

    @contextmanager
    def rolled_back(self) -> Iterator[None]:
        """Discard the block's writes when it ends."""
        with self.transaction(), self.transaction():  # Only an inner one is a savepoint.
            yield
            self.run("ROLLBACK TO work")

    def checkpoint(self) -> None:
        """Copy the write-ahead log into the database, as far as is possible without waiting for another process."""
        self.run("PRAGMA wal_checkpoint(PASSIVE)")
        self._changes_at_checkpoint = self._connection.total_changes

    @property
    def changes_since_checkpoint(self) -> int:
        """The rows that this connection has written since `checkpoint` was last called."""
        return self._connection.total_changes - self._changes_at_checkpoint

    def _translated(self, error: sqlite3.DatabaseError) -> DriftError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(_CORRUPTION_ERRORS) or "no such table" in str(error):
            return DamagedDatabase(self.path, f"{self.path} is damaged: {error}.")
        advice = " Is the disk full?" if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) else ""
        return DatabaseFailure(f"Cannot use {self.path}: {error}.{advice}")


def limit_cache_memory(size: int) -> None:
    """Limit the bytes that all of this process's databases keep in their page caches."""
    with closing(Database(IN_MEMORY, durable=False)) as db:
        db.run(f"PRAGMA soft_heap_limit = {size:d}")


def open_disposable(path: Path, key: str, schema: str) -> Database:
    """Open a cache database, and recreate it if `key`, which covers all that its content depends on, has changed."""
    db = Database(path, durable=False)
    if db.version and db.get("key") != key:
        db.close()
        discard(path)
        db = Database(path, durable=False)
    if not db.version:
        with db.transaction():
            db.create(schema)
            db.put("key", key)
    return db


def file_identity(path: str) -> object:
    """Return a value that is constant while the database is open, unless a file is deleted, replaced or emptied."""
    try:
        main, *logs = (os.stat(path + suffix) for suffix in ("", "-wal", "-shm"))
    except OSError:
        return None
    return main.st_ino, bool(main.st_size), *(it.st_ino for it in logs)


def discard(path: Path, *, keep_as: Path | None = None) -> None:
    for suffix in ("-wal", "-shm", ""):
        part = path.with_name(path.name + suffix)
        if keep_as and part.exists():
            part.rename(keep_as.with_name(keep_as.name + suffix))
        else:
            part.unlink(missing_ok=True)


def integrity_error(path: Path) -> str | None:
    """Return the first problem that an integrity check finds, or None. The file must exist."""
    try:
        with closing(Database(path, durable=True)) as db:
            result: str = db.value("PRAGMA integrity_check(1)")
            return None if result == "ok" else result.splitlines()[-1]
    except DamagedDatabase as error:
        return str(error.__cause__)
    except UnicodeDecodeError:
        return "its schema is not text"


def is_blank(path: Path) -> bool:
    """Return whether the file is missing or empty. SQLite treats both as a new database."""
    if not path.exists():
        return True
    with suppress(DatabaseFailure, ValueError), closing(Database(path, durable=True)) as db:
        return not db.version
    return False


def copy_readable_rows(damaged: Path, fresh: Database) -> int:
    """Copy the rows that can still be read into the tables of the same names, and return their count."""
    copied = 0
    with suppress(DatabaseFailure, ValueError), closing(Database(damaged, durable=True)) as old, fresh.transaction():
        for table in fresh.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"):
            with suppress(DatabaseFailure):
                columns = old.column("SELECT name FROM pragma_table_info(?)", table)  # An older format has fewer.
                # A unary plus keeps a value from being converted by its column's declared type.
                rows = old.rows(f"SELECT +{', +'.join(columns)} FROM {table} NOT INDEXED")
                marks = ", ".join("?" * len(columns))
                fresh.many(f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)
                copied += len(rows)
    return copied

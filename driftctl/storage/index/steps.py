"""The index tables that mirror the shadow repository: the steps, their changes, and the last step's files.

The module-level functions query a few of the last step's files, without reading the rest.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any

from driftctl.model.changes import Version
from driftctl.model.steps import LINK, Cause, Change, Entry, Skip, Step, StepRow
from driftctl.storage.database import Database
from driftctl.system.paths import encode, is_within

SCHEMA = """
CREATE TABLE steps (
    step INTEGER PRIMARY KEY, session INTEGER NOT NULL, commit_id TEXT NOT NULL, time REAL, cause TEXT, actor TEXT
);
CREATE INDEX steps_by_session ON steps (session);
CREATE TABLE partly_by_git (step INTEGER PRIMARY KEY);
CREATE TABLE changes (
    step INTEGER, path PATH_BLOB, renamed_from PATH_BLOB, old_blob TEXT, old_mode INTEGER, blob TEXT, mode INTEGER,
    PRIMARY KEY (step, path)
) WITHOUT ROWID;
CREATE INDEX changes_by_path ON changes (path);
CREATE INDEX changes_by_old_path ON changes (renamed_from) WHERE renamed_from IS NOT NULL;
CREATE INDEX changes_by_blob ON changes (blob);
CREATE TABLE files (path PATH_BLOB PRIMARY KEY, blob TEXT, mode INTEGER, stamp TEXT) WITHOUT ROWID;
CREATE TABLE root_files (path PATH_BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE permissions (path PATH_BLOB, step INTEGER, value INTEGER, PRIMARY KEY (path, step)) WITHOUT ROWID;
CREATE TABLE skips (path PATH_BLOB, step INTEGER, value TEXT, PRIMARY KEY (path, step)) WITHOUT ROWID;
CREATE INDEX skipped_secrets ON skips (path) WHERE value = 'SECRET'
"""
CAUSES = {it.value: it for it in Cause}
"""Several times faster than `Cause(value)`."""
_BATCH_SIZE = 500
_CHANGE_COLUMNS = "path, renamed_from, old_blob, old_mode, blob, mode"


class StepTable:
    """Pruning leaves gaps in the step numbers, so use `before` and `after` for neighbors. Step 0 means none."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, commit: str, step: Step, changes: Sequence[Change]) -> None:
        db, number = self._db, step.number
        row = (number, step.session, commit, step.time, (Cause.PRUNED if step.pruned else step.cause).value, step.actor)
        if step.by_git or step.unstashed:
            db.run("INSERT INTO partly_by_git VALUES (?)", number)
        db.run("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", *row)
        self.extend(step, changes)

    def extend(self, step: Step, changes: Sequence[Change]) -> None:
        """Add changes to a step, with its permissions and skipped files. No later step may have touched them."""
        db, number = self._db, step.number
        db.many(
            "INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((number, *_change_to_row(it)) for it in changes),
        )
        db.many("DELETE FROM files WHERE path = ?", ((encode(it.old_path),) for it in changes if it.before))
        db.many(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, '')",
            ((encode(it.path), *it.after) for it in changes if it.after),
        )
        permissions = ((encode(path), number, bits) for path, bits in step.permissions.items())
        db.many("INSERT OR REPLACE INTO permissions VALUES (?, ?, ?)", permissions)
        skips = ((encode(path), number, skip and skip.name) for path, skip in step.skipped.items())
        db.many("INSERT OR REPLACE INTO skips VALUES (?, ?, ?)", skips)
        root_files = ((encode(it.path),) for it in changes if "/" not in it.path)
        db.many("INSERT OR IGNORE INTO root_files VALUES (?)", root_files)
        if step.umask is not None:
            db.put("umask", step.umask)

    def replace_changes(self, step: int, changes: Sequence[Change]) -> None:
        """Describe the same difference between two steps with other renames."""
        old, new = set(self.changes(step)), set(changes)
        self._db.many("DELETE FROM changes WHERE step = ? AND path = ?", ((step, encode(it.path)) for it in old - new))
        rows = ((step, *_change_to_row(it)) for it in new - old)
        self._db.many("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def set_commits(self, commits: Mapping[int, str]) -> None:
        self._db.many("UPDATE steps SET commit_id = ? WHERE step = ?", ((it, step) for step, it in commits.items()))

    def last(self) -> int:
        return self._db.value("SELECT max(step) FROM steps") or 0

    def first(self) -> int:
        return self.after(0)

    def before(self, step: int) -> int:
        return self._db.value("SELECT max(step) FROM steps WHERE step < ?", step) or 0

    def after(self, step: int) -> int:
        return self._db.value("SELECT min(step) FROM steps WHERE step > ?", step) or 0

    def numbers(self, after: int = 0) -> list[int]:
        return self._db.column("SELECT step FROM steps WHERE step > ? ORDER BY step", after)

    def rows(self, steps: Iterable[int]) -> list[StepRow]:
        """Return those of the steps that are kept, in order."""
        sql = "SELECT step, session, time, cause, actor FROM steps WHERE step IN (SELECT value FROM json_each(?))"
        rows = self._db.rows(f"{sql} ORDER BY step", json.dumps(list(steps)))
        return [StepRow(step, session, time, CAUSES[cause], actor) for step, session, time, cause, actor in rows]

    def edits(self, steps: Iterable[int]) -> list[tuple[int, int, float]]:
        """Return the number, session and time of those of the steps that are edits and not the user's, in order."""
        sql = "SELECT step, session, time FROM steps WHERE cause = 'edit' AND actor IS NOT 'user' AND step"
        if (wanted := sorted(set(steps))) and wanted[-1] - wanted[0] < len(wanted):  # A range is quicker to read.
            return self._db.rows(f"{sql} BETWEEN ? AND ? ORDER BY step", wanted[0], wanted[-1])
        return self._db.rows(f"{sql} IN (SELECT value FROM json_each(?)) ORDER BY step", json.dumps(wanted))

    def count_unpruned(self, steps: range) -> int:
        sql = "SELECT count(*) FROM steps WHERE step >= ? AND step < ? AND cause != 'pruned'"
        return int(self._db.value(sql, steps.start, steps.stop))

    def has_files_by_git(self, first: int, last: int) -> bool:
        """Whether git, and not the author, changed some of the files in one of these steps."""
        return bool(self._db.row("SELECT 1 FROM partly_by_git WHERE step BETWEEN ? AND ? LIMIT 1", first, last))

    def latest(self, limit: int, session: int | None = None) -> list[int]:
        """Return the last steps of the project or of one session, oldest first."""
        where, values = ("1", ()) if session is None else ("session = ?", (session,))
        return self._db.column(f"SELECT step FROM steps WHERE {where} ORDER BY 1 DESC LIMIT ?", *values, limit)[::-1]

    def count_before(self, step: int) -> int:
        return int(self._db.value("SELECT count(*) FROM steps WHERE step < ?", step))

    def count(self, after: int = 0) -> int:
        return int(self._db.value("SELECT count(*) FROM steps WHERE step > ?", after))

    def follows_gap(self, step: int) -> bool:
        """Whether the step's changes include those of pruned steps before it."""
        return self.before(step) != step - 1

    def commit(self, step: int) -> str | None:
        commit: str | None = self._db.value("SELECT commit_id FROM steps WHERE step = ?", step)
        return commit

    def umask(self) -> int | None:
        umask: int | None = self._db.get("umask")
        return umask

    def session_of(self, step: int) -> int:
        return self._db.value("SELECT session FROM steps WHERE step = ?", step) or 0

    def last_session_with_work(self) -> int:
        sql = "SELECT session FROM steps WHERE cause NOT IN ('baseline', 'setup') ORDER BY session DESC LIMIT 1"
        return self._db.value(sql) or 0

    def last_in_sessions(self, sessions: Iterable[int]) -> int:
        sql = "SELECT max((SELECT max(step) FROM steps WHERE session = value)) FROM json_each(?)"
        return self._db.value(sql, json.dumps(list(sessions))) or 0

    def sessions(self) -> list[int]:
        return self._db.column("SELECT DISTINCT session FROM steps")

    def session_span(self, session: int) -> tuple[int | None, int | None]:
        # SQLite would read all the session's rows for a min and a max in one SELECT.
        sql = "SELECT min(step), (SELECT max(step) FROM steps WHERE session = ?1) FROM steps WHERE session = ?1"
        span: tuple[int | None, int | None] = self._db.row(sql, session)
        return span

    def session_spans(self) -> dict[int, tuple[int, int]]:
        rows = self._db.rows("SELECT session, min(step), max(step) FROM steps GROUP BY session")
        return {session: (first, last) for session, first, last in rows}

    def changes(self, step: int, *, additions_until: str | None = None) -> list[Change]:
        """Return the step's changes sorted by path, without the new files that sort after `additions_until`."""
        sql = (
            f"SELECT {_CHANGE_COLUMNS} FROM changes WHERE step = ?1 AND (?2 IS NULL OR old_blob NOT NULL OR path <= ?2)"
        )
        rows = self._db.rows(f"{sql} ORDER BY path", step, additions_until and encode(additions_until))
        return list(map(_change_from_row, rows))

    def additions(self, step: int, *, after: str = "", skip: int = 0, limit: int = -1) -> list[Change]:
        """Return the step's new files sorted by path, starting after the path `after`."""
        sql = f"SELECT {_CHANGE_COLUMNS} FROM changes WHERE step = ? AND path > ? AND old_blob IS NULL ORDER BY path"
        return list(map(_change_from_row, self._db.rows(f"{sql} LIMIT ? OFFSET ?", step, encode(after), limit, skip)))

    def removes_files(self, step: int) -> bool:
        sql = "SELECT 1 FROM changes WHERE step = ? AND (blob IS NULL OR renamed_from IS NOT NULL) LIMIT 1"
        return bool(self._db.row(sql, step))

    def count_changes(self, first: int, last: int) -> int:
        return int(self._db.value("SELECT count(*) FROM changes WHERE step BETWEEN ? AND ?", first, last))

    def versions(self, path: str, before: int) -> list[Version]:
        select = f"SELECT step, {_CHANGE_COLUMNS} FROM changes WHERE"
        rows = self._db.rows(f"{select} path = ? AND step < ?", encode(path), before)
        rows += self._db.rows(f"{select} renamed_from = ? AND step < ?", encode(path), before)
        return [Version(row[0], _change_from_row(row[1:])) for row in sorted(rows, key=lambda row: row[0])]

    def entry_at(self, path: str, step: int) -> Entry | None:
        """Return the file as a step has it."""
        renamed = "EXISTS (SELECT 1 FROM changes WHERE renamed_from = ?1 AND step > it.step AND step <= ?2)"
        sql = f"SELECT blob, mode, {renamed} FROM changes AS it WHERE path = ?1 AND step <= ?2 ORDER BY step DESC"
        blob, mode, is_renamed = self._db.row(f"{sql} LIMIT 1", encode(path), step) or (None, 0, False)
        return Entry(blob, mode) if blob and not is_renamed else None

    def steps_changing(self, path: str, before: int, limit: int = -1) -> list[int]:
        """Return the steps of the file's `versions`, in no order."""
        select = "SELECT step FROM changes WHERE step < ?2 AND"
        sql = f"{select} path = ?1 UNION ALL {select} renamed_from = ?1 LIMIT ?3"
        return self._db.column(sql, encode(path), before, limit)

    def contents_by_path(self) -> list[tuple[str, int, str | None]]:
        """Return each path's blob after each step that changed it, in order. It is None for no file or a symlink."""
        sql = (
            "SELECT path, step, CASE WHEN mode != ? THEN blob END FROM changes "
            "UNION ALL SELECT renamed_from, step, NULL FROM changes WHERE renamed_from IS NOT NULL ORDER BY 1, 2"
        )
        return self._db.rows(sql, LINK)

    def ever_had_path(self, tail: str) -> bool:
        """Whether any step had a file or folder whose path ends with `tail`."""
        name = encode(f"/{tail}/")
        sql = "SELECT 1 FROM changes WHERE instr(CAST('/' || path || '/' AS BLOB), ?) LIMIT 1"
        return bool(self._db.row(sql, name))

    def former_names(self, path: str) -> dict[str, int]:
        """Return the names that a file, or the files in a folder, had before, each with the step that renamed it."""
        names: dict[str, int] = {}
        sql = "SELECT step, path, renamed_from FROM changes WHERE renamed_from IS NOT NULL"
        for step, new, old in sorted(self._db.rows(sql), reverse=True):
            if is_within(new, {path}) or new in names:
                names.setdefault(old, step)
        return names

    def has_changed(self, path: str) -> bool:
        """Whether any step added, changed or deleted this file, or a file in this folder."""
        sql = "SELECT 1 FROM changes WHERE path = ? OR path BETWEEN ? AND ? LIMIT 1"
        return bool(self._db.row(sql, encode(path), encode(f"{path}/"), encode(f"{path}/") + b"\xff" * 4))

    def has_blob(self, blob: str, before: int) -> bool:
        return bool(self._db.row("SELECT 1 FROM changes WHERE blob = ? AND step < ? LIMIT 1", blob, before))

    def paths_changed(self, after: int, through: int, limit: int) -> list[str]:
        sql = "SELECT DISTINCT path FROM changes WHERE step > ? AND step <= ? LIMIT ?"
        return self._db.column(sql, after, through, limit)

    def root_paths(self) -> list[str]:
        """Return every file that was ever directly in the project's root."""
        return self._db.column("SELECT path FROM root_files")

    def files(self) -> tuple[dict[str, Entry], dict[str, str]]:
        """Return the last step's entries and stat stamps, by path. A file with the same stamp need not be read."""
        rows = self._db.rows("SELECT path, blob, mode, stamp FROM files")
        return {row[0]: Entry(row[1], row[2]) for row in rows}, {row[0]: row[3] for row in rows}

    def sample_paths(self, count: int) -> list[str]:
        return self._db.column("SELECT path FROM files ORDER BY blob LIMIT ?", count)

    def count_files(self) -> int:
        return int(self._db.value("SELECT count(*) FROM files"))

    def set_stamps(self, stamps: Mapping[str, str]) -> None:
        self._db.many("UPDATE files SET stamp = ? WHERE path = ?", ((it, encode(path)) for path, it in stamps.items()))

    def permissions(self, step: int) -> dict[str, int]:
        return self._values_at("permissions", step)

    def skipped(self, step: int) -> dict[str, Skip]:
        return {path: Skip[name] for path, name in self._values_at("skips", step).items()}

    def skipped_among(self, step: int, paths: Iterable[str]) -> dict[str, Skip]:
        sql = f"SELECT path, value, max(step) FROM skips WHERE step <= {step:d} AND path IN ({{}}) GROUP BY path"
        return {path: Skip[name] for path, name, _ in select_by_paths(self._db, sql, paths) if name}

    def ever_secret(self) -> list[str]:
        """Return the paths that any step skipped as secrets."""
        return self._db.column("SELECT DISTINCT path FROM skips WHERE value = 'SECRET'")

    def _values_at(self, table: str, step: int) -> dict[str, Any]:
        rows = self._db.rows(f"SELECT path, value, max(step) FROM {table} WHERE step <= ? GROUP BY path", step)
        return {path: value for path, value, _ in rows if value is not None}


def files_among(db: Database, paths: Set[str]) -> tuple[dict[str, Entry], dict[str, str]]:
    """Return what `StepTable.files` does, for the given paths only."""
    select = "SELECT path, blob, mode, stamp FROM files"
    if len(paths) > _BATCH_SIZE and not db.row("SELECT 1 FROM files LIMIT 1 OFFSET ?", len(paths) // 2):
        rows = [row for row in db.rows(select) if row[0] in paths]  # The table is the smaller of the two.
    else:
        rows = list(select_by_paths(db, f"{select} WHERE path IN ({{}})", paths))
    return {row[0]: Entry(row[1], row[2]) for row in rows}, {row[0]: row[3] for row in rows}


def permissions_among(db: Database, paths: Collection[str]) -> dict[str, int]:
    sql = "SELECT path, value, max(step) FROM permissions WHERE path IN ({}) GROUP BY path"
    return {path: bits for path, bits, _ in select_by_paths(db, sql, paths) if bits is not None}


def has_files(db: Database) -> bool:
    return bool(db.row("SELECT 1 FROM files LIMIT 1"))


def has_other_files(db: Database, folder: str, paths: Collection[str]) -> bool:
    """Whether the folder contains a stored file that is not in `paths`."""
    after, end = encode(f"{folder}/"), encode(f"{folder}0")
    while found := db.column("SELECT path FROM files WHERE path > ? AND path < ? ORDER BY path LIMIT 50", after, end):
        if any(path not in paths for path in found):
            return True
        after = encode(found[-1])
    return False


def paths_touched_after(db: Database, step: int) -> set[str]:
    """Return the paths whose content, permissions or skip reason changed after `step`. A folder ends in a slash."""
    renamed = "SELECT renamed_from FROM changes WHERE step > ? AND renamed_from IS NOT NULL"
    queries = (*(f"SELECT path FROM {table} WHERE step > ?" for table in ("changes", "permissions", "skips")), renamed)
    return {path for sql in queries for path in db.column(sql, step)}


def select_by_paths(db: Database, sql: str, paths: Iterable[str]) -> Iterator[Any]:
    """Run a query for batches of paths, because SQLite limits parameters. `{}` in `sql` stands for a batch."""
    remaining = map(encode, paths)
    while batch := list(islice(remaining, _BATCH_SIZE)):
        yield from db.rows(sql.format(",".join("?" * len(batch))), *batch)


def _change_to_row(change: Change) -> tuple[object, ...]:
    renamed_from = encode(change.old_path) if change.old_path != change.path else None
    return encode(change.path), renamed_from, *(change.before or (None, None)), *(change.after or (None, None))


def _change_from_row(row: Sequence[Any]) -> Change:
    path, renamed_from, old_blob, old_mode, blob, mode = row
    return Change(path, renamed_from or path, old_blob and Entry(old_blob, old_mode), blob and Entry(blob, mode))

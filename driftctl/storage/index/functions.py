"""The index tables that track each function across steps, and record removed functions, files and text."""

import json
import marshal
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from driftctl.model.changes import ChangeType, DeletedBlob, FunctionChange, Removal
from driftctl.model.source import Function, FunctionLocation
from driftctl.model.steps import Entry
from driftctl.storage.database import Database
from driftctl.system.paths import encode

SCHEMA = """
CREATE TABLE tracked (path PATH_BLOB PRIMARY KEY, functions BLOB);
CREATE TABLE function_events (
    id INTEGER PRIMARY KEY, step INTEGER, identity TEXT, fate TEXT, old JSON_TEXT, new JSON_TEXT,
    old_digest TEXT, digest TEXT, of_copy INTEGER DEFAULT 0
);
CREATE INDEX function_events_by_identity ON function_events (identity);
CREATE INDEX function_events_by_digest ON function_events (identity, digest, step);
CREATE INDEX function_events_by_step ON function_events (step);
CREATE TABLE removals (identity TEXT PRIMARY KEY, born INTEGER, step INTEGER, function JSON_TEXT);
CREATE TABLE removal_keys (key INTEGER, identity TEXT, PRIMARY KEY (key, identity)) WITHOUT ROWID;
CREATE TABLE graves (
    key INTEGER, step INTEGER, path PATH_BLOB, blob TEXT, PRIMARY KEY (key, step, path)
) WITHOUT ROWID
"""
_MAX_CANDIDATES = 10


class TrackedFunction(NamedTuple):
    """A function's identity, and its position in the outline of a file version. It is stored as a tuple."""

    identity: str
    added_step: int
    path: str
    blob: str
    position: int


class FunctionEvent(NamedTuple):
    step: int
    identity: str
    change_type: ChangeType
    before: FunctionLocation | None
    after: FunctionLocation | None
    old_digest: str | None
    digest: str | None


class Deletion(NamedTuple):
    step: int
    path: str
    entry: Entry


class FunctionTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def tracked(self, path: str) -> list[TrackedFunction] | None:
        """Return None for a file that has not changed since it was first seen."""
        rows = self._db.value("SELECT functions FROM tracked WHERE path = ?", encode(path))
        return None if rows is None else list(map(TrackedFunction._make, marshal.loads(rows)))

    def track(self, path: str, functions: Sequence[TrackedFunction] | None) -> None:
        if functions is None:
            self._db.run("DELETE FROM tracked WHERE path = ?", encode(path))
        else:
            rows = marshal.dumps(list(map(tuple, functions)))
            self._db.run("INSERT OR REPLACE INTO tracked VALUES (?, ?)", encode(path), rows)

    def add_events(self, step: int, changes: Iterable[FunctionChange]) -> None:
        rows = ((step, it.identity, it.change_type.value, *_event_columns(it.before, it.after)) for it in changes)
        self._db.many("INSERT INTO function_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)", rows)

    def events(self, identity: str) -> list[FunctionEvent]:
        return self._events("identity = ? AND NOT of_copy", identity)

    def copy_events(self, identity: str) -> list[FunctionEvent]:
        """Return the additions and edits of the copies that later took a function's place."""
        return self._events("identity = ? AND of_copy", identity)

    def had_body(self, identity: str, digest: str, before: int) -> bool:
        """Whether a function had this body before a step. Unlike `events`, it stays fast for a long history."""
        first = "SELECT old_digest FROM function_events WHERE identity = ? AND NOT of_copy ORDER BY id LIMIT 1"
        later = "SELECT 1 FROM function_events WHERE identity = ? AND digest = ? AND step < ? LIMIT 1"
        return bool(self._db.value(first, identity) == digest or self._db.row(later, identity, digest, before))

    def identities_named(self, name: str) -> list[str]:
        """Return the functions that had this unqualified name before or after any of their changes."""
        named = "json_extract(old, '$[1]') = ? OR json_extract(new, '$[1]') = ?"
        return self._db.column(f"SELECT DISTINCT identity FROM function_events WHERE {named} ORDER BY id", name, name)

    def additions(self, first: int, last: int) -> list[FunctionEvent]:
        return self._events("fate = 'added' AND NOT of_copy AND step BETWEEN ? AND ?", first, last)

    def merge(self, copy: str, original: str) -> None:
        """Merge two identities when the addition of `copy` turns out to be the first half of a move."""
        self._db.run("UPDATE function_events SET identity = ?, of_copy = 1 WHERE identity = ?", original, copy)

    def add_removal(self, removal: Removal, keys: Iterable[int]) -> None:
        row = (removal.identity, removal.added_at, removal.step, function_to_json(removal.function))
        self._db.run("INSERT OR REPLACE INTO removals VALUES (?, ?, ?, ?)", *row)
        self._db.many("INSERT OR IGNORE INTO removal_keys VALUES (?, ?)", ((key, removal.identity) for key in keys))

    def removals(self, keys: Iterable[int]) -> list[Removal]:
        """Return the latest few removed functions for each key, leaving out those that came back."""
        sql = (
            "SELECT identity FROM removal_keys JOIN removals USING (identity) WHERE key = ? "
            "ORDER BY step DESC, identity LIMIT ?"
        )
        identities = dict.fromkeys(it for key in keys for it in self._db.column(sql, key, _MAX_CANDIDATES))
        rows = (self._db.row("SELECT * FROM removals WHERE identity = ?", identity) for identity in identities)
        return [Removal(identity, born, step, function_from_json(data)) for identity, born, step, data in rows]

    def delete_removal(self, identity: str) -> None:
        self._db.run("DELETE FROM removals WHERE identity = ?", identity)

    def add_deleted_blob(self, deleted: DeletedBlob, keys: Iterable[int]) -> None:
        rows = ((key, deleted.step, encode(deleted.path), deleted.blob) for key in keys)
        self._db.many("INSERT OR IGNORE INTO graves VALUES (?, ?, ?, ?)", rows)

    def deleted_blobs(self, keys: Iterable[int], before: int) -> dict[int, list[DeletedBlob]]:
        """Return the latest few for each key that has any."""
        known = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM graves WHERE key = value AND step < ?)"
        sql = "SELECT step, path, blob FROM graves WHERE key = ? AND step < ? ORDER BY step DESC, path LIMIT ?"
        return {
            key: [DeletedBlob(*row) for row in self._db.rows(sql, key, before, _MAX_CANDIDATES)]
            for key in self._db.column(known, json.dumps(list(keys)), before)
        }

    def _events(self, condition: str, *values: object) -> list[FunctionEvent]:
        columns = "step, identity, fate, old, new, old_digest, digest"
        rows = self._db.rows(f"SELECT {columns} FROM function_events WHERE {condition} ORDER BY step, id", *values)
        return [_event(*row) for row in rows]


def _event(step: int, identity: str, change_type: str, old: Any, new: Any, *digests: str | None) -> FunctionEvent:
    before, after = old and FunctionLocation(*old), new and FunctionLocation(*new)
    return FunctionEvent(step, identity, ChangeType(change_type), before, after, *digests)


def _event_columns(*versions: Function | None) -> list[str | None]:
    """Return the location of each version of a function, and then the digest of each."""
    locations = [(it.path, it.name, it.container, it.start_line, it.end_line) if it else None for it in versions]
    digests = [it.digest if it and not it.broken else None for it in versions]
    return [json.dumps(it) if it else None for it in locations] + digests


def function_to_json(function: Function) -> str:
    return json.dumps(vars(function))


def function_from_json(data: dict[str, Any]) -> Function:
    return Function(**{key: tuple(value) if isinstance(value, list) else value for key, value in data.items()})  # type: ignore[arg-type]


def deleted_files(db: Database) -> list[Deletion]:
    """Return the deleted files, latest first, except those whose path or content exists again."""
    rows = db.rows(
        "SELECT max(step), path, old_blob, old_mode FROM changes WHERE blob IS NULL "
        "AND path NOT IN (SELECT path FROM files) GROUP BY path ORDER BY 1 DESC, path"
    )
    present = set(db.column("SELECT blob FROM files"))
    return [Deletion(step, path, Entry(blob, mode)) for step, path, blob, mode in rows if blob not in present]


def removed_functions(db: Database) -> list[Removal]:
    """Return the functions that are still removed, latest first."""
    rows = db.rows("SELECT identity, born, step, function FROM removals")
    removals = [Removal(identity, born, step, function_from_json(data)) for identity, born, step, data in rows]
    return sorted(removals, key=lambda it: (-it.step, it.function.path, it.function.start_byte))

"""The commit check's cache: a search index of one commit, and each recent commit's changes to functions.

It does not depend on the order of commits, so after an amend, a rebase or a switch only the differences are read.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from driftctl.model.changes import FunctionChange
from driftctl.model.source import Function
from driftctl.storage.database import open_disposable
from driftctl.storage.index import search
from driftctl.storage.index.functions import function_from_json, function_to_json
from driftctl.system.paths import encode

_SCHEMA = """
CREATE TABLE commits (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE edits (commit_id TEXT, place PATH_BLOB, digest TEXT, old_place PATH_BLOB, old_digest TEXT, name PATH_BLOB);
CREATE INDEX edits_by_place ON edits (place);
CREATE INDEX edits_by_name ON edits (name);
CREATE TABLE removed (id INTEGER PRIMARY KEY, commit_id TEXT, function JSON_TEXT);
CREATE TABLE removed_keys (key INTEGER, id INTEGER, PRIMARY KEY (key, id)) WITHOUT ROWID
"""


class FunctionEdit(NamedTuple):
    commit: str
    digest: str
    old_location: str | None
    old_digest: str | None


def location_key(function: Function) -> str:
    return json.dumps((function.path, function.qualified))


class CommitCache:
    def __init__(self, path: Path, key: str) -> None:
        self.db = open_disposable(path, key, f"{search.SCHEMA};{_SCHEMA}")
        self.search = search.SearchIndex(self.db)

    def known_commits(self) -> set[str]:
        return set(self.db.column("SELECT id FROM commits"))

    def add_commit(
        self, commit: str, edits: Sequence[FunctionChange], removed: Iterable[tuple[Function, Iterable[int]]]
    ) -> None:
        db = self.db
        db.run("INSERT INTO commits VALUES (?)", commit)
        for old, new in ((it.before, it.after) for it in edits):
            if new:
                earlier = (encode(location_key(old)), old.digest) if old else (None, None)
                values = (commit, encode(location_key(new)), new.digest, *earlier, encode(new.name))
                db.run("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?)", *values)
        for function, keys in removed:
            db.run("INSERT INTO removed VALUES (NULL, ?, ?)", commit, function_to_json(function))
            row = db.value("SELECT last_insert_rowid()")
            db.many("INSERT OR IGNORE INTO removed_keys VALUES (?, ?)", ((key, row) for key in keys))

    def keep_only(self, commits: Iterable[str]) -> None:
        for commit in self.known_commits().difference(commits):
            self.db.run("DELETE FROM commits WHERE id = ?", commit)
        for table in ("edits", "removed"):
            self.db.run(f"DELETE FROM {table} WHERE commit_id NOT IN (SELECT id FROM commits)")
        self.db.run("DELETE FROM removed_keys WHERE id NOT IN (SELECT id FROM removed)")

    def edits_leading_to(self, location: str) -> list[FunctionEdit]:
        sql = "SELECT commit_id, digest, old_place, old_digest FROM edits WHERE place = ?"
        return [FunctionEdit(*row) for row in self.db.rows(sql, encode(location))]

    def commits_adding(self, name: str) -> list[str]:
        return self.db.column("SELECT commit_id FROM edits WHERE name = ? AND old_place IS NULL", encode(name))

    def removed_functions(self, keys: Sequence[int]) -> list[tuple[str, Function]]:
        ids = f"SELECT id FROM removed_keys WHERE key IN ({','.join('?' * len(keys))})"
        sql = f"SELECT commit_id, function FROM removed WHERE id IN ({ids}) ORDER BY id DESC LIMIT 100"
        return [(commit, function_from_json(data)) for commit, data in self.db.rows(sql, *keys)]

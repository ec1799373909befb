"""The index tables that record which files contain a fingerprint, a name or a word, as of the last analyzed step."""

import json
import os
from array import array
from collections.abc import Callable, Collection, Iterable, Set
from functools import lru_cache

from driftctl.storage.database import Database
from driftctl.storage.index import tree
from driftctl.system.paths import encode

# Fingerprints are queried at every step and an edit changes few of them, so each has a row. Words are numerous and
# rarely queried, so FTS5 indexes them a whole file at a time, some steps after the file changed. FTS5 also indexes a
# large baseline's fingerprints (otherwise millions of rows in random order), which count until the file's first edit.
SCHEMA = """
CREATE TABLE surveyed (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path PATH_BLOB UNIQUE, blob TEXT, lines INTEGER, words_blob TEXT,
    in_bulk INTEGER
);
CREATE INDEX surveyed_behind ON surveyed (id) WHERE words_blob IS NOT blob;
CREATE TABLE prints (print INTEGER, file INTEGER, PRIMARY KEY (print, file)) WITHOUT ROWID;
CREATE VIRTUAL TABLE terms USING fts5(body, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE bulk_prints USING fts5(body, content='', detail=none, columnsize=0, tokenize=ascii);
INSERT INTO terms (terms, rank) VALUES ('hashsize', 16000000), ('automerge', 8);
INSERT INTO bulk_prints (bulk_prints, rank) VALUES ('hashsize', 16000000), ('automerge', 8);
CREATE VIRTUAL TABLE term_counts USING fts5vocab(terms, row);
CREATE TABLE parsed (path PATH_BLOB, blob TEXT, result BLOB, PRIMARY KEY (path, blob));
"""
SCHEMA += tree.SCHEMA
_CACHED_FINGERPRINTS = 512


def fingerprint_terms(fingerprints: Collection[int]) -> str:
    """Spell one file's fingerprints for FTS5. Those of text are negative, and longer than those of code."""
    packed = array("q" if next(iter(fingerprints), 0) < 0 else "I", fingerprints)
    return packed.tobytes().hex(" ", packed.itemsize)


class SearchIndex:
    """Covers first-party files only. A deleted file keeps its row, with a null blob."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.tree = tree.TreeTable(db)
        self._in_bulk_with = lru_cache(_CACHED_FINGERPRINTS)(self._query_bulk)

    def put(self, path: str, blob: str | None, lines: int, old: Set[int], new: Set[int]) -> None:
        """Update a file. `old` and `new` are its fingerprints before and after the change."""
        db = self._db
        if not (row := db.row("SELECT id, lines, in_bulk FROM surveyed WHERE path = ?", encode(path))):
            db.run("INSERT INTO surveyed VALUES (NULL, ?, NULL, 0, NULL, 0)", encode(path))
            row = (db.value("SELECT last_insert_rowid()"), 0, 0)
        file, old_lines, in_bulk = row
        if in_bulk:
            old = set()
            self._renew_bulk_version()
        db.run("UPDATE surveyed SET blob = ?, lines = ?, in_bulk = 0 WHERE id = ?", blob, lines, file)
        db.many("DELETE FROM prints WHERE print = ? AND file = ?", ((it, file) for it in old - new))
        db.insert("INSERT OR IGNORE INTO prints", [(it, file) for it in new - old])
        if lines != old_lines:
            db.put("lines", self.line_count() + lines - old_lines)

    def put_in_bulk(self, files: Iterable[tuple[str, str, tuple[int, str, str]]]) -> None:
        """Add new files, each given as its path, blob, line count, and space-separated fingerprints and terms."""
        db, total = self._db, 0
        for path, blob, (lines, fingerprints, terms) in files:
            db.run("INSERT INTO surveyed VALUES (NULL, ?, ?, ?, ?, 1)", encode(path), blob, lines, blob)
            file = db.value("SELECT last_insert_rowid()")
            db.run("INSERT INTO bulk_prints (rowid, body) VALUES (?, ?)", file, fingerprints)
            db.run("INSERT INTO terms (rowid, body) VALUES (?, ?)", file, terms)
            total += lines
        db.put("lines", self.line_count() + total)
        self._renew_bulk_version()

    def blob(self, path: str) -> str | None:
        blob: str | None = self._db.value("SELECT blob FROM surveyed WHERE path = ?", encode(path))
        return blob

    def line_count(self) -> int:
        return int(self._db.get("lines", 0))

    def file_count(self) -> int:
        return int(self._db.value("SELECT count(blob) FROM surveyed"))

    def files_with_fingerprints(self, fingerprints: Iterable[int], limit: int) -> dict[int, list[str]]:
        """Return up to `limit` paths for each, the most recently added first."""
        edited = (
            "SELECT value, surveyed.id, surveyed.path FROM json_each(?) CROSS JOIN surveyed "
            "ON surveyed.id IN (SELECT file FROM prints WHERE print = value ORDER BY file DESC LIMIT ?)"
        )
        found: dict[int, list[tuple[int, str]]] = {it: [] for it in fingerprints}
        for fingerprint, file, path in self._db.rows(edited, json.dumps(list(found)), limit):
            found[fingerprint].append((file, path))
        if version := self._db.get("bulk_version"):
            for fingerprint, rows in found.items():
                rows += self._in_bulk_with(fingerprint, limit, version)
        return {it: [path for _, path in sorted(rows, reverse=True)[:limit]] for it, rows in found.items()}

    def _query_bulk(self, fingerprint: int, limit: int, _version: str) -> list[tuple[int, str]]:
        """Return the id and path of the files indexed in bulk. `_version` is only part of the cache's key."""
        sql = (
            "SELECT id, path FROM bulk_prints CROSS JOIN surveyed ON id = bulk_prints.rowid "
            "WHERE bulk_prints MATCH ? AND in_bulk ORDER BY bulk_prints.rowid DESC LIMIT ?"
        )
        return self._db.rows(sql, f'"{fingerprint_terms([fingerprint])}"', limit)

    def _renew_bulk_version(self) -> None:
        """Invalidate the cached results of every process. A counter could repeat a value that was rolled back."""
        self._db.put("bulk_version", os.urandom(8).hex())

    def has_row(self, path: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM surveyed WHERE path = ?", encode(path)))

    def count_stale(self) -> int:
        """Count the files that changed since their words were indexed."""
        return int(self._db.value("SELECT count(*) FROM surveyed WHERE words_blob IS NOT blob"))

    def reindex_words(self, terms_of: Callable[[str, str], str]) -> None:
        """Reindex the words of stale files. The FTS5 table stores no text, so a deletion must supply the old terms."""
        db = self._db
        rows = db.rows("SELECT id, path, blob, words_blob FROM surveyed WHERE words_blob IS NOT blob ORDER BY id")
        for file, path, blob, old in rows:
            if old:
                db.run("INSERT INTO terms (terms, rowid, body) VALUES ('delete', ?, ?)", file, terms_of(path, old))
            if blob:
                db.run("INSERT INTO terms (rowid, body) VALUES (?, ?)", file, terms_of(path, blob))
        db.run("UPDATE surveyed SET words_blob = blob WHERE words_blob IS NOT blob")

    def files_with_term(self, term: str) -> list[tuple[str, str]]:
        """Return the path and blob of each file that has the term, in any letter case, and is not stale."""
        sql = "SELECT path, blob FROM surveyed WHERE words_blob = blob AND id IN"
        return self._db.rows(f"{sql} (SELECT rowid FROM terms WHERE terms MATCH ?)", f'"{term}"')

    def stale_files(self) -> list[tuple[str, str]]:
        return self._db.rows("SELECT path, blob FROM surveyed WHERE blob IS NOT NULL AND words_blob IS NOT blob")

    def document_frequency(self, term: str) -> int:
        """Return how many files contain the term."""
        return self._db.value("SELECT doc FROM term_counts WHERE term = lower(?)", term) or 0

    def parsed(self, path: str, blob: str) -> bytes | None:
        sql = "SELECT result FROM parsed WHERE path = ? AND blob = ?"
        result: bytes | None = self._db.value(sql, encode(path), blob)
        return result

    def is_parsed(self, path: str, blob: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM parsed WHERE path = ? AND blob = ?", encode(path), blob))

    def cache_parsed(self, path: str, blob: str, result: bytes) -> None:
        self._db.run("INSERT OR REPLACE INTO parsed VALUES (?, ?, ?)", encode(path), blob, result)

    def clear_parsed(self) -> None:
        self._db.run("DELETE FROM parsed")

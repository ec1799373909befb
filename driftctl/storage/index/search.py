"""The part of the index that says which files hold a fingerprint, a name or a word, as of the analysis."""

from collections.abc import Callable, Iterable, Set
from functools import cached_property
from typing import NamedTuple

from driftctl.storage.database import Database
from driftctl.system.paths import encode

# Fingerprints are asked for at every step, and an edit changes few of them, so each has a row. Words are many and
# seldom asked for: FTS5 takes them in bulk, a file at a time, some steps after the file changed. It also takes the
# fingerprints of a large baseline, which would be millions of rows in random order. Those of a file count until its
# first edit.
SCHEMA = """
CREATE TABLE surveyed (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path PATH_BLOB UNIQUE, blob TEXT, lines INTEGER, words_blob TEXT,
    in_bulk INTEGER
);
CREATE INDEX surveyed_behind ON surveyed (id) WHERE words_blob IS NOT blob;
CREATE TABLE prints (print INTEGER, file INTEGER, PRIMARY KEY (print, file)) WITHOUT ROWID;
CREATE VIRTUAL TABLE terms USING fts5(body, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE bulk_prints USING fts5(body, content='', detail=none, columnsize=0, tokenize=ascii);
CREATE VIRTUAL TABLE term_counts USING fts5vocab(terms, row);
CREATE TABLE parsed (path PATH_BLOB, blob TEXT, result BLOB, PRIMARY KEY (path, blob))
"""


class Digest(NamedTuple):
    """A file as `put_in_bulk` takes it. Terms are separated by spaces."""

    lines: int
    prints: str
    terms: str


def print_term(fingerprint: int) -> str:
    return f"{fingerprint & 0xFFFF_FFFF_FFFF_FFFF:x}"


class SearchIndex:
    """It covers the project's own writing only. A file that is gone keeps its row, with no blob."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, path: str, blob: str | None, lines: int, old: Set[int], new: Set[int]) -> None:
        """With the fingerprints that the file had, and has."""
        db = self._db
        if not (row := db.row("SELECT id, lines, in_bulk FROM surveyed WHERE path = ?", encode(path))):
            db.run("INSERT INTO surveyed VALUES (NULL, ?, NULL, 0, NULL, 0)", encode(path))
            row = (db.value("SELECT last_insert_rowid()"), 0, 0)
        file, old_lines, in_bulk = row
        old = set() if in_bulk else old
        db.run("UPDATE surveyed SET blob = ?, lines = ?, in_bulk = 0 WHERE id = ?", blob, lines, file)
        db.many("DELETE FROM prints WHERE print = ? AND file = ?", ((it, file) for it in old - new))
        db.many("INSERT OR IGNORE INTO prints VALUES (?, ?)", ((it, file) for it in new - old))
        db.put("lines", self.lines() + lines - old_lines)

    def put_in_bulk(self, files: Iterable[tuple[str, str, Digest]]) -> None:
        """Paths that are new to the survey, each with its blob."""
        db, total = self._db, 0
        for path, blob, (lines, prints, terms) in files:
            db.run("INSERT INTO surveyed VALUES (NULL, ?, ?, ?, ?, 1)", encode(path), blob, lines, blob)
            file = db.value("SELECT last_insert_rowid()")
            db.run("INSERT INTO bulk_prints (rowid, body) VALUES (?, ?)", file, prints)
            db.run("INSERT INTO terms (rowid, body) VALUES (?, ?)", file, terms)
            total += lines
        db.put("lines", self.lines() + total)
        db.put("in_bulk", True)

    def blob(self, path: str) -> str | None:
        blob: str | None = self._db.value("SELECT blob FROM surveyed WHERE path = ?", encode(path))
        return blob

    def lines(self) -> int:
        return int(self._db.get("lines", 0))

    def count(self) -> int:
        return int(self._db.value("SELECT count(blob) FROM surveyed"))

    def files_with(self, fingerprint: int, limit: int) -> list[str]:
        """The newest files come first."""
        sql = "SELECT id, path FROM prints JOIN surveyed ON id = file WHERE print = ? ORDER BY file DESC LIMIT ?"
        rows = self._db.rows(sql, fingerprint, limit)
        if self._has_bulk:
            sql = (
                "SELECT id, path FROM bulk_prints CROSS JOIN surveyed ON id = bulk_prints.rowid "
                "WHERE bulk_prints MATCH ? AND in_bulk ORDER BY bulk_prints.rowid DESC LIMIT ?"
            )
            rows = sorted(rows + self._db.rows(sql, f'"{print_term(fingerprint)}"', limit), reverse=True)[:limit]
        return [path for _, path in rows]

    @cached_property
    def _has_bulk(self) -> bool:
        """Nothing is asked before the baseline is in."""
        return bool(self._db.get("in_bulk"))

    def count_behind(self) -> int:
        """The files whose words are not entered as they now are."""
        return int(self._db.value("SELECT count(*) FROM surveyed WHERE words_blob IS NOT blob"))

    def enter_words(self, terms_of: Callable[[str, str], Set[str]]) -> None:
        """FTS5 keeps no text here, so it must be told the terms of the version that it is to forget."""
        db = self._db
        rows = db.rows("SELECT id, path, blob, words_blob FROM surveyed WHERE words_blob IS NOT blob ORDER BY id")
        for file, path, blob, old in rows:
            if old:
                db.run(
                    "INSERT INTO terms (terms, rowid, body) VALUES ('delete', ?, ?)",
                    file,
                    " ".join(terms_of(path, old)),
                )
            if blob:
                db.run("INSERT INTO terms (rowid, body) VALUES (?, ?)", file, " ".join(terms_of(path, blob)))
        db.run("UPDATE surveyed SET words_blob = blob WHERE words_blob IS NOT blob")

    def may_hold(self, term: str) -> list[tuple[str, str]]:
        """The path and blob of each file that held a term, in any letter case, or has changed since it was entered."""
        select = "SELECT path, blob FROM surveyed WHERE blob IS NOT NULL AND"
        entered = self._db.rows(f"{select} id IN (SELECT rowid FROM terms WHERE terms MATCH ?)", f'"{term}"')
        return sorted({*entered, *self._db.rows(f"{select} words_blob IS NOT blob")})

    def document_frequency(self, term: str) -> int:
        """How many files hold a term."""
        return self._db.value("SELECT doc FROM term_counts WHERE term = lower(?)", term) or 0

    def parsed(self, path: str, blob: str) -> bytes | None:
        sql = "SELECT result FROM parsed WHERE path = ? AND blob = ?"
        result: bytes | None = self._db.value(sql, encode(path), blob)
        return result

    def is_parsed(self, path: str, blob: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM parsed WHERE path = ? AND blob = ?", encode(path), blob))

    def keep_parsed(self, path: str, blob: str, result: bytes) -> None:
        self._db.run("INSERT OR REPLACE INTO parsed VALUES (?, ?, ?)", encode(path), blob, result)

    def forget_parsed(self) -> None:
        self._db.run("DELETE FROM parsed")

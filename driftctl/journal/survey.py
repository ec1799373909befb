"""The part of the index that says which files hold a fingerprint, a name or a word, as of the analysis."""

from collections.abc import Callable, Set

from driftctl.journal.database import Database
from driftctl.model.paths import encode

# FTS5 serves as an inverted index: it takes terms in bulk far quicker than a table with a row for each.
SCHEMA = """
CREATE TABLE surveyed (id INTEGER PRIMARY KEY AUTOINCREMENT, path PATH_BLOB UNIQUE, blob TEXT, lines INTEGER);
CREATE VIRTUAL TABLE terms USING fts5(body, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE term_counts USING fts5vocab(terms, row);
CREATE TABLE parsed (path PATH_BLOB, blob TEXT, result BLOB, PRIMARY KEY (path, blob))
"""


class Survey:
    """It covers the project's own writing only."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, path: str, blob: str, lines: int, terms: Set[str]) -> None:
        self._db.run("INSERT INTO surveyed VALUES (NULL, ?, ?, ?)", encode(path), blob, lines)
        self._db.run("INSERT INTO terms (rowid, body) VALUES (last_insert_rowid(), ?)", " ".join(terms))
        self._db.put("lines", self.lines() + lines)

    def remove(self, path: str, terms_of: Callable[[str, str], Set[str]]) -> None:
        """The index keeps no text, so it must be told the terms of the blob that it is to forget."""
        if found := self._db.row("SELECT id, blob, lines FROM surveyed WHERE path = ?", encode(path)):
            row, blob, lines = found
            self._db.run("DELETE FROM surveyed WHERE id = ?", row)
            self._db.run(
                "INSERT INTO terms (terms, rowid, body) VALUES ('delete', ?, ?)", row, " ".join(terms_of(path, blob))
            )
            self._db.put("lines", self.lines() - lines)

    def blob(self, path: str) -> str | None:
        blob: str | None = self._db.value("SELECT blob FROM surveyed WHERE path = ?", encode(path))
        return blob

    def lines(self) -> int:
        return int(self._db.get("lines", 0))

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM surveyed"))

    def files_with(self, term: str, limit: int) -> list[str]:
        """The most recently changed first."""
        hits = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid DESC LIMIT ?"
        quoted = '"' + term.replace('"', "") + '"'
        return self._db.column(f"SELECT path FROM surveyed WHERE id IN ({hits}) ORDER BY id DESC", quoted, limit)

    def spread(self, term: str) -> int:
        """How many files hold a term."""
        return self._db.value("SELECT doc FROM term_counts WHERE term = lower(?)", term) or 0

    def parsed(self, path: str, blob: str) -> bytes | None:
        result: bytes | None = self._db.value(
            "SELECT result FROM parsed WHERE path = ? AND blob = ?", encode(path), blob
        )
        return result

    def is_parsed(self, path: str, blob: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM parsed WHERE path = ? AND blob = ?", encode(path), blob))

    def keep_parsed(self, path: str, blob: str, result: bytes) -> None:
        self._db.run("INSERT OR REPLACE INTO parsed VALUES (?, ?, ?)", encode(path), blob, result)

    def forget_parsed(self) -> None:
        self._db.run("DELETE FROM parsed")

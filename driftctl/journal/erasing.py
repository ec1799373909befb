"""Taking out of the journal whatever names or quotes a purged file, down to the bytes in its files."""

from driftctl.journal.database import Database
from driftctl.model.errors import DatabaseFailure
from driftctl.text.traces import Traces

_ERASED = "[purged]"
_ROWS_THAT_GO = (
    ("checks", "call", "command || char(10) || key"),
    ("guard_findings", "position", "facts || ''"),
)


def erase(db: Database, traces: Traces) -> None:
    def matching(table: str, key: str, text: str) -> list[tuple[int]]:
        return [(row,) for row, held in db.rows(f"SELECT {key}, {text} FROM {table}") if traces.is_in(held)]

    with db.transaction():
        # A digest of a short secret gives it away, and equal ones would make a loop of unrelated calls.
        blank = ", ".join(f"{it} = '{_ERASED}', {it}_digest = hex(randomblob(16))" for it in ("input", "result"))
        db.many(f"UPDATE calls SET {blank} WHERE id = ?", matching("calls", "id", "input || char(10) || result"))
        db.many(f"UPDATE checks SET reason = '{_ERASED}' WHERE call = ?", matching("checks", "call", "reason"))
        for table, key, text in _ROWS_THAT_GO:
            db.many(f"DELETE FROM {table} WHERE {key} = ?", matching(table, key, text))
        marks = db.rows("SELECT task, key, input FROM call_marks WHERE input IS NOT NULL")
        db.many("DELETE FROM call_marks WHERE task = ? AND key = ?", (it[:2] for it in marks if traces.is_in(it[2])))
        db.run("UPDATE runs SET notes = NULL WHERE notes IS NOT NULL")
        for table, nothing in (("goals", None), ("requests", "")):
            for row, text in db.rows(f"SELECT id, text FROM {table} WHERE text IS NOT NULL"):
                if (left := traces.without_quotes(text)) != text:
                    db.run(f"UPDATE {table} SET text = ? WHERE id = ?", left.strip() or nothing, row)
    db.run("VACUUM")
    if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise DatabaseFailure(f"Another process is reading {db.path}, so it could not be wiped. Try again.")

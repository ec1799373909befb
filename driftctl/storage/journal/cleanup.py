"""Taking out of the journal whatever names or quotes a purged file, down to the bytes in its files.

Taking out of the journal what belongs to pruned steps.
"""

import json
from collections.abc import Iterable, Sequence, Set

from driftctl.storage.database import Database
from driftctl.system.errors import DatabaseFailure
from driftctl.text.quote_matcher import Traces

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


def prune(db: Database, steps: Sequence[int], kept_sessions: Set[int], cutoff: float) -> None:
    """What was spent stays, for the totals, and so do the counts of runs, which the brake learns from."""
    gone, among = json.dumps(steps), "IN (SELECT value FROM json_each(?1))"
    with db.transaction():
        db.run(f"DELETE FROM checks WHERE step {among}", gone)
        db.run(f"DELETE FROM calls WHERE step_before {among} AND step_after {among}", gone)
        db.run(f"DELETE FROM guard_findings WHERE step {among}", gone)
        db.run(
            f"DELETE FROM sessions WHERE NOT session {among} AND active < ?2 "
            "AND session < (SELECT max(session) FROM sessions)",
            *(json.dumps(sorted(kept_sessions)), cutoff),
        )
        # The rows stay, so that prompt~N goes on counting the same requests.
        db.run("UPDATE requests SET text = '' WHERE text != '' AND session NOT IN (SELECT session FROM sessions)")
        db.run("UPDATE runs SET notes = NULL WHERE notes IS NOT NULL AND active < ?", cutoff)
        # Cursors in transcripts stay: a task that is taken up again must not be charged for its old replies.
        db.run("DELETE FROM replies WHERE time < ?", cutoff)


def shrink(db: Database) -> None:
    """Gives the file's free pages back, once they are a good part of it."""
    if 4 * db.value("PRAGMA freelist_count") > db.value("PRAGMA page_count"):
        db.run("VACUUM")


def empty_log(db: Database) -> None:
    """While a daemon has the file open, its log stays as large as it ever was. A reader is not waited for."""
    with db.busy_timeout(0):
        db.run("PRAGMA wal_checkpoint(TRUNCATE)")


def settle_findings(db: Database, through: int, ids: Iterable[str]) -> None:
    """Before history is rewritten: when the steps up to this one are judged again, only these findings may come."""
    db.put("settled_through", through)
    db.put("settled_findings", sorted(ids))


def standing_findings(db: Database, step: int) -> set[str] | None:
    """None for a step that has not been through a rewrite."""
    return set(db.get("settled_findings", ())) if step <= db.get("settled_through", 0) else None

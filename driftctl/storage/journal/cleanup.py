"""Removing purged text and pruned steps from the journal, and compacting its files."""

import json
from collections.abc import Iterable, Sequence, Set

from driftctl.storage.database import Database
from driftctl.system.errors import DatabaseFailure
from driftctl.text.quote_matcher import QuoteMatcher

_ERASED = "[purged]"


def erase(db: Database, matcher: QuoteMatcher) -> None:
    """Remove everything that names or quotes a purged file, including from free pages and the write-ahead log."""

    def matching(table: str, key: str, text: str) -> list[tuple[int]]:
        return [(row,) for row, value in db.rows(f"SELECT {key}, {text} FROM {table}") if matcher.matches(value)]

    with db.transaction():
        # Digests become random: a digest can reveal a short secret, and equal ones would look like a loop.
        blank = ", ".join(f"{it} = '{_ERASED}', {it}_digest = hex(randomblob(16))" for it in ("input", "result"))
        calls = matching("calls", "id", "input || char(10) || summary || char(10) || result")
        db.many(f"UPDATE calls SET {blank}, summary = '' WHERE id = ?", calls)
        db.many(f"UPDATE checks SET reason = '{_ERASED}' WHERE call = ?", matching("checks", "call", "reason"))
        db.many("DELETE FROM checks WHERE call = ?", matching("checks", "call", "command || char(10) || key"))
        db.many("DELETE FROM guard_findings WHERE position = ?", matching("guard_findings", "position", "facts || ''"))
        pending = db.rows("SELECT task, key, input FROM call_marks WHERE input IS NOT NULL")
        db.many(
            "DELETE FROM call_marks WHERE task = ? AND key = ?", (it[:2] for it in pending if matcher.matches(it[2]))
        )
        db.run("UPDATE runs SET notes = NULL WHERE notes IS NOT NULL")
        db.run("DELETE FROM evidence")  # Its hashes cannot show which text they came from.
        for table, column, empty in (
            ("goals", "text", None),
            ("requests", "text", _ERASED),
            ("requests", "reply", None),
        ):
            for row, text in db.rows(f"SELECT id, {column} FROM {table} WHERE {column} IS NOT NULL"):
                if (remaining := matcher.without_quotes(text)) != text:
                    db.run(f"UPDATE {table} SET {column} = ? WHERE id = ?", remaining.strip() or empty, row)
    db.run("VACUUM")
    if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise DatabaseFailure(f"Another process is reading {db.path}, so it could not be wiped. Try again.")


def prune(db: Database, steps: Sequence[int], kept_sessions: Set[int], cutoff: float) -> None:
    """Delete the rows of pruned steps. Keep spending, for the totals, and run lengths, for the brake's calibration."""
    step_list, among = json.dumps(steps), "IN (SELECT value FROM json_each(?1))"
    with db.transaction():
        db.run(f"DELETE FROM checks WHERE step {among}", step_list)
        db.run(f"DELETE FROM calls WHERE step_before {among} AND step_after {among}", step_list)
        db.run(f"DELETE FROM guard_findings WHERE step {among}", step_list)
        db.run(
            f"DELETE FROM sessions WHERE NOT session {among} AND active < ?2 "
            "AND session < (SELECT max(session) FROM sessions)",
            *(json.dumps(sorted(kept_sessions)), cutoff),
        )
        # The rows stay, so that prompts keep their numbers and costs.
        is_gone = "session NOT IN (SELECT session FROM sessions)"
        db.run(f"UPDATE requests SET text = '', reply = NULL WHERE text != '' AND {is_gone}")
        db.run(f"DELETE FROM evidence WHERE prompt IN (SELECT id FROM requests WHERE {is_gone})")
        db.run(f"DELETE FROM calls WHERE {is_gone} AND id NOT IN (SELECT call FROM checks)")
        db.run("UPDATE runs SET notes = NULL WHERE notes IS NOT NULL AND active < ?", cutoff)
        # Transcript cursors stay, so that a resumed task is not charged again for its old replies.
        db.run("DELETE FROM replies WHERE time < ?", cutoff)


def shrink(db: Database) -> None:
    """Vacuum the database if more than a quarter of its pages are free."""
    if 4 * db.value("PRAGMA freelist_count") > db.value("PRAGMA page_count"):
        db.run("VACUUM")


def truncate_wal(db: Database) -> None:
    """Truncate the write-ahead log, which never shrinks while a daemon has it open. Do not wait for readers."""
    with db.busy_timeout(0):
        db.run("PRAGMA wal_checkpoint(TRUNCATE)")


def save_frozen_findings(db: Database, through: int, ids: Iterable[str]) -> None:
    """Save the finding ids up to a step, so that analyzing the rewritten history cannot add new ones."""
    db.put("settled_through", through)
    db.put("settled_findings", sorted(ids))


def frozen_finding_ids(db: Database, step: int) -> set[str] | None:
    """Return the ids that were saved before a step was rewritten, or None if it never was."""
    return set(db.get("settled_findings", ())) if step <= db.get("settled_through", 0) else None

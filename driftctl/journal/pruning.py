"""Taking out of the journal what belongs to pruned steps."""

import json
from collections.abc import Iterable, Sequence, Set

from driftctl.journal.database import Database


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
    with db.impatient(0):
        db.run("PRAGMA wal_checkpoint(TRUNCATE)")


def settle_findings(db: Database, through: int, ids: Iterable[str]) -> None:
    """Before history is rewritten: when the steps up to this one are judged again, only these findings may come."""
    db.put("settled_through", through)
    db.put("settled_findings", sorted(ids))


def standing_findings(db: Database, step: int) -> set[str] | None:
    """None for a step that has not been through a rewrite."""
    return set(db.get("settled_findings", ())) if step <= db.get("settled_through", 0) else None

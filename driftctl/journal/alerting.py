"""What in the journal may be worth an alert. Hooks ask, so each question looks only at the latest rows."""

import json
from collections.abc import Collection

from driftctl.journal.database import Database
from driftctl.model.outbound import GuardNote

LATEST = 200
_NOTE = (
    "SELECT it.id, it.kind, json_extract(it.facts, '$.message'), it.step, it.usd, runs.client, runs.task "
    "FROM guard_findings AS it LEFT JOIN runs ON runs.id = it.run"
)


def recent_notes(db: Database, kinds: Collection[str], usd: float) -> list[GuardNote]:
    """Those of one of the kinds, and those that cost this much."""
    rows = db.rows(
        f"{_NOTE} WHERE position > (SELECT max(position) FROM guard_findings) - {LATEST} "
        "AND (it.kind IN (SELECT value FROM json_each(?)) OR round(it.usd, 9) >= ?) ORDER BY position",
        *(json.dumps(list(kinds)), usd),
    )
    return [GuardNote(*row) for row in rows]


def note(db: Database, finding: str) -> GuardNote | None:
    row = db.row(f"{_NOTE} WHERE it.id = ?", finding)
    return row and GuardNote(*row)


def last_warning(db: Database, run: int) -> GuardNote | None:
    row = db.row(
        f"{_NOTE} WHERE position > (SELECT max(position) FROM guard_findings) - {LATEST} AND it.run = ? "
        "AND json_extract(it.facts, '$.severity') != 'note' ORDER BY position DESC LIMIT 1",
        run,
    )
    return row and GuardNote(*row)


def recent_stops(db: Database) -> list[int]:
    return db.column(f"SELECT id FROM runs WHERE id > (SELECT max(id) FROM runs) - {LATEST} AND ending = 'stopped'")


def recent_costly_steps(db: Database, usd: float) -> list[int]:
    return db.column(
        f"SELECT step FROM spend WHERE step > (SELECT max(step) FROM spend) - {LATEST} "
        "GROUP BY step HAVING round(sum(usd), 9) >= ?",
        usd,
    )


def stop_reason(db: Database, run: int) -> str | None:
    reason: str | None = db.value("SELECT json_extract(notes, '$.stopped_because') FROM runs WHERE id = ?", run)
    return reason

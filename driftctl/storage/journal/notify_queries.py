"""The journal queries of alerts and export.

Agent hooks run the alert queries, so those read only the latest rows. Export tracks its progress by row ids, which
are never reused.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from driftctl.model.calls import Call, Excerpt, Outcome
from driftctl.model.runs import RunRow
from driftctl.storage.database import Database

RECENT_ROWS = 200
_SELECT_FINDING = """SELECT found.id, kind, json_extract(facts, '$.message'), step, usd, client, task, prompt
    FROM guard_findings AS found LEFT JOIN runs ON runs.id = run"""
_IS_RECENT = f"position > (SELECT max(position) FROM guard_findings) - {RECENT_ROWS}"
_FAILED = "(calls.failed OR coalesce(exit_status, 0) != 0)"
_IN_LIST = "IN (SELECT value FROM json_each(?))"


class FindingSummary(NamedTuple):
    """The parts of a guard finding that an alert needs."""

    id: str
    kind: str
    message: str
    step: int
    usd: float | None
    client: str | None
    task: str | None
    prompt: int | None


def recent_findings(db: Database, kinds: Collection[str], min_usd: float) -> list[FindingSummary]:
    """Return the guard's recent findings that have one of the kinds or cost at least `min_usd`."""
    sql = f"{_SELECT_FINDING} WHERE {_IS_RECENT} AND (kind {_IN_LIST} OR round(usd, 9) >= ?) ORDER BY position"
    return [FindingSummary(*row) for row in db.rows(sql, json.dumps(list(kinds)), min_usd)]


def finding_by_id(db: Database, finding_id: str) -> FindingSummary | None:
    row = db.row(f"{_SELECT_FINDING} WHERE found.id = ?", finding_id)
    return row and FindingSummary(*row)


def last_warning(db: Database, run: int) -> FindingSummary | None:
    condition = f"{_IS_RECENT} AND run = ? AND json_extract(facts, '$.severity') != 'note'"
    row = db.row(f"{_SELECT_FINDING} WHERE {condition} ORDER BY position DESC LIMIT 1", run)
    return row and FindingSummary(*row)


def recent_stops(db: Database) -> list[int]:
    is_recent = f"id > (SELECT max(id) FROM runs) - {RECENT_ROWS}"
    return db.column(f"SELECT id FROM runs WHERE {is_recent} AND ending = 'stopped'")


def recent_costly_steps(db: Database, min_usd: float) -> list[int]:
    is_recent = f"step > (SELECT max(step) FROM spend) - {RECENT_ROWS}"
    return db.column(f"SELECT step FROM spend WHERE {is_recent} GROUP BY step HAVING round(sum(usd), 9) >= ?", min_usd)


def calls_after(db: Database, number: int, limit: int) -> list[Call]:
    rows = db.rows(
        "SELECT calls.session, time, seconds, tool, input_digest, input, result_digest, result, exit_status, "
        f"step_before, step_after, run, {_FAILED}, calls.id, client, outcome FROM calls "
        "LEFT JOIN runs ON runs.id = run LEFT JOIN checks ON call = calls.id "
        "WHERE calls.id > ? ORDER BY calls.id LIMIT ?",
        *(number, limit),
    )
    return [
        Call._make((*row[:4], Excerpt(*row[4:6]), Excerpt(*row[6:8]), *row[8:], outcome and Outcome(outcome), "", True))
        for *row, outcome in rows
    ]


def count_calls(db: Database, after: int) -> int:
    return int(db.value("SELECT count(*) FROM calls WHERE id > ?", after))


def skip_calls(db: Database, after: int, count: int) -> int:
    """Return the id of the last of the next `count` calls."""
    return int(db.value("SELECT max(id) FROM (SELECT id FROM calls WHERE id > ? ORDER BY id LIMIT ?)", after, count))


def run_states(db: Database, after: int, earlier: Sequence[int], idle_since: float) -> list[tuple[int, bool, bool]]:
    """Return each run's number, whether it is over, and whether anything happened in it."""
    return db.rows(
        "SELECT id, ending IS NOT NULL OR active < ?, "
        "calls > 0 OR tokens IS NOT NULL OR coalesce(ending, 'interrupted') != 'interrupted' "
        f"FROM runs WHERE id > ? OR id {_IN_LIST} ORDER BY id",
        *(idle_since, after, json.dumps(earlier)),
    )


def first_request(db: Database, run: RunRow) -> tuple[float, str] | None:
    """Return the time and text of the first prompt in a run. A subagent's run has none."""
    sql = "SELECT time, text FROM requests WHERE session = ? AND time BETWEEN ? AND ? ORDER BY id LIMIT 1"
    return None if run.agent.subagent else db.row(sql, run.session, run.started, run.active)


def finding_kinds_by_run(db: Database, runs: Sequence[int]) -> dict[int, list[str]]:
    kinds = defaultdict(list)
    sql = f"SELECT run, kind FROM guard_findings WHERE run {_IN_LIST} ORDER BY position"
    for run, kind in db.rows(sql, json.dumps(runs)):
        kinds[run].append(kind)
    return kinds


def call_counts(db: Database, after: int) -> list[Any]:
    """Return rows of client, tool, whether the calls failed, their count and their highest id."""
    columns = f"client, tool, {_FAILED}, count(*), max(calls.id)"
    sql = f"SELECT {columns} FROM calls LEFT JOIN runs ON runs.id = run WHERE calls.id > ? GROUP BY 1, 2, 3"
    return db.rows(sql, after)


def finding_counts(db: Database, after: int) -> list[Any]:
    """Return rows of kind, severity, count and highest position for the guard's findings."""
    columns = "kind, json_extract(facts, '$.severity'), count(*), max(position)"
    return db.rows(f"SELECT {columns} FROM guard_findings WHERE position > ? GROUP BY 1, 2", after)


def stop_counts(db: Database) -> dict[str, int]:
    """Return the number of stopped runs for each client. It needs no cursor, because they are never pruned."""
    return dict(db.rows("SELECT client, count(*) FROM runs WHERE ending = 'stopped' GROUP BY client"))


def first_session_time(db: Database) -> float | None:
    time: float | None = db.value("SELECT min(started) FROM sessions")
    return time

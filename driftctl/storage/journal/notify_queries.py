"""What alerts and export read from the journal.

What in the journal may be worth an alert. Hooks ask, so each question looks only at the latest rows.

Runs, calls and counts, as export reads them. What has been sent is told by numbers, which are never used twice.
"""

import json
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.model.agent_events import Agent
from driftctl.storage.database import Database


class Topic(StrEnum):
    """What an alert is about. The values are stored."""

    FINDING = "finding"
    STOP = "stop"
    STEP = "step"


class Subject(NamedTuple):
    topic: Topic
    id: str
    """Of the finding, the run or the step."""

    @property
    def key(self) -> str:
        return f"{self.topic} {self.id}"


class GuardNote(NamedTuple):
    """A finding of the guard, as far as an alert needs it."""

    id: str
    kind: str
    message: str
    step: int
    usd: float | None
    client: str | None
    task: str | None


class RunFacts(NamedTuple):
    number: int
    agent: Agent
    session: int
    started: float
    ended: float
    calls: int
    tokens: int | None
    ending: str | None
    request: str | None
    findings: list[str]
    """Their kinds."""


class CallFacts(NamedTuple):
    number: int
    run: int | None
    """None for a command of `driftctl run`."""
    client: str | None
    session: int
    time: float
    seconds: float
    tool: str
    failed: bool
    exit_status: int | None
    step_before: int
    step_after: int
    check: str | None
    """Its outcome, if it was one."""
    input: str
    result: str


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


_FAILED = "(calls.failed OR coalesce(exit_status, 0) != 0)"
_AMONG = "IN (SELECT value FROM json_each(?))"


def calls_after(db: Database, number: int, limit: int) -> list[CallFacts]:
    rows = db.rows(
        f"SELECT calls.id, run, client, calls.session, time, seconds, tool, {_FAILED}, exit_status, step_before, "
        "step_after, outcome, input, result FROM calls LEFT JOIN runs ON runs.id = run "
        "LEFT JOIN checks ON call = calls.id WHERE calls.id > ? ORDER BY calls.id LIMIT ?",
        *(number, limit),
    )
    return [CallFacts(*row) for row in rows]


def count_calls(db: Database, after: int) -> int:
    return int(db.value("SELECT count(*) FROM calls WHERE id > ?", after))


def skip_calls(db: Database, after: int, count: int) -> int:
    """The number of the last of so many."""
    return int(db.value("SELECT max(id) FROM (SELECT id FROM calls WHERE id > ? ORDER BY id LIMIT ?)", after, count))


def run_states(db: Database, after: int, earlier: Sequence[int], idle_since: float) -> list[tuple[int, bool, bool]]:
    """Each run's number, whether it is over, and whether anything happened in it."""
    return db.rows(
        "SELECT id, ending IS NOT NULL OR active < ?, "
        "calls > 0 OR tokens IS NOT NULL OR coalesce(ending, 'interrupted') != 'interrupted' "
        f"FROM runs WHERE id > ? OR id {_AMONG} ORDER BY id",
        *(idle_since, after, json.dumps(earlier)),
    )


def runs(db: Database, numbers: Sequence[int]) -> list[RunFacts]:
    """A run that a client opened with its session starts only with its request."""
    wanted = json.dumps(numbers)
    kinds: dict[int, list[str]] = {}
    for run, kind in db.rows(f"SELECT run, kind FROM guard_findings WHERE run {_AMONG} ORDER BY position", wanted):
        kinds.setdefault(run, []).append(kind)
    rows = db.rows(
        "SELECT runs.id, client, task, subagent, subagent_type, runs.session, coalesce(requests.time, started), "
        "active, calls, tokens, ending, requests.text FROM runs LEFT JOIN requests ON requests.id = ("
        "SELECT min(id) FROM requests WHERE session = runs.session AND subagent = '' "
        f"AND time BETWEEN started AND active) WHERE runs.id {_AMONG} ORDER BY runs.id",
        wanted,
    )
    return [RunFacts._make((row[0], Agent(*row[1:5]), *row[5:], kinds.get(row[0], []))) for row in rows]


def call_counts(db: Database, after: int) -> list[Any]:
    """By client, tool and failure: the count and the last number."""
    return db.rows(
        f"SELECT client, tool, {_FAILED}, count(*), max(calls.id) FROM calls LEFT JOIN runs ON runs.id = run "
        "WHERE calls.id > ? GROUP BY 1, 2, 3",
        after,
    )


def finding_counts(db: Database, after: int) -> list[Any]:
    """The guard's, by kind and severity: the count and the last position."""
    return db.rows(
        "SELECT kind, json_extract(facts, '$.severity'), count(*), max(position) FROM guard_findings "
        "WHERE position > ? GROUP BY 1, 2",
        after,
    )


def stop_counts(db: Database) -> dict[str, int]:
    """By client. Runs are never pruned."""
    return dict(db.rows("SELECT client, count(*) FROM runs WHERE ending = 'stopped' GROUP BY client"))


def first_time(db: Database) -> float | None:
    time: float | None = db.value("SELECT min(started) FROM sessions")
    return time


def forget_runs(db: Database, number: int) -> None:
    """For a journal that nothing prunes, as each run pushes out one. Stops stay, for their count."""
    db.run("DELETE FROM runs WHERE id = ? AND ending != 'stopped'", number)

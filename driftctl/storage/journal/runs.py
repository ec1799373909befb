"""The journal's runs as the brake learns from them. No hook needs this.

The part of the journal that holds the guard's runs, and the calls that are under way in them.
"""

import json
from collections.abc import Sequence
from typing import Any

from driftctl.model.agent_events import Agent, Ending
from driftctl.model.findings import LOOP_KINDS, Kind
from driftctl.model.runs import (
    Feedback,
    LastSnapshot,
    LimitOffsets,
    PendingCall,
    Phase,
    RunRecord,
    RunState,
    WatchedRun,
)
from driftctl.storage.database import Database

_RECORD = """SELECT id, client, task, started, active, length, tokens, ending, cut_short, meter, subagent, session,
    feedback FROM runs"""
_WHY_STOPPED = f"""SELECT run, json_extract(facts, '$.message') FROM guard_findings
    WHERE kind IN {tuple(map(str, (*LOOP_KINDS, Kind.OVER_LIMIT)))}
    AND run IN (SELECT id FROM runs WHERE cut_short OR ending = 'stopped') ORDER BY kind = 'over-limit', position"""


class RunRecords:
    """It answers as `RunLog` does."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def records(self) -> list[RunRecord]:
        """Oldest first. A reason is the run's finding, and so goes when that is pruned or purged."""
        reasons = dict(self._db.rows(_WHY_STOPPED))
        return [_record(row, reasons.get(row[0], "")) for row in self._db.rows(f"{_RECORD} ORDER BY id")]

    def latest_record(self, task: str | None) -> RunRecord | None:
        """Without its reason."""
        condition, values = ("task = ? AND subagent = ''", (task,)) if task else ("subagent = ''", ())
        row = self._db.row(f"{_RECORD} WHERE {condition} ORDER BY id DESC LIMIT 1", *values)
        return row and _record(row, "")

    def set_feedback(self, run: str, feedback: Feedback | None) -> None:
        self._db.run("UPDATE runs SET feedback = ? WHERE id = ?", feedback and feedback.value, int(run))


def _record(row: Sequence[Any], finding: str) -> RunRecord:
    number, *facts, ending, cut_short, meter, subagent, session, feedback = row
    return RunRecord(str(number), *facts)._replace(
        ending=ending and Ending(ending),
        cut_short=bool(cut_short),
        reason=finding and f"{finding[0].upper()}{finding[1:]}.",
        meter=LimitOffsets(*meter or ()),
        subagent=subagent,
        session=session,
        feedback=feedback and Feedback(feedback),
    )


SCHEMA = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, client TEXT NOT NULL, task TEXT NOT NULL, subagent TEXT NOT NULL,
    subagent_type TEXT NOT NULL, session INTEGER NOT NULL, first_step INTEGER NOT NULL, started REAL NOT NULL,
    active REAL NOT NULL, calls INTEGER NOT NULL, tokens INTEGER, ending TEXT, notes JSON_TEXT,
    length INTEGER NOT NULL DEFAULT 0, meter JSON_TEXT, cut_short INTEGER NOT NULL DEFAULT 0, feedback TEXT
);
CREATE INDEX runs_by_agent ON runs (task, client, subagent);
CREATE INDEX runs_with_notes ON runs (active) WHERE notes IS NOT NULL;
CREATE TABLE call_marks (
    task TEXT, key TEXT, subagent TEXT NOT NULL, phase TEXT NOT NULL, stamp TEXT NOT NULL, input TEXT,
    step INTEGER NOT NULL, time REAL NOT NULL, writing INTEGER NOT NULL, PRIMARY KEY (task, key)
) WITHOUT ROWID;
CREATE INDEX call_marks_writing ON call_marks (time) WHERE writing
"""
_RUN = """SELECT id, client, task, subagent, subagent_type, session, first_step, calls, tokens, ending, notes, length,
    meter, cut_short FROM runs"""
_MARK = "SELECT key, phase, stamp, input, step, time, writing FROM call_marks"
_FORGOTTEN_AFTER = 7 * 86400


class Runs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def latest(self, agent: Agent) -> WatchedRun | None:
        found = self._runs(
            "client = ? AND task = ? AND subagent = ? ORDER BY id DESC LIMIT 1",
            *(agent.client, agent.task, agent.subagent),
        )
        return found[0] if found else None

    def running_subagents(self, agent: Agent) -> list[WatchedRun]:
        return self._runs("client = ? AND task = ? AND subagent > '' AND ending IS NULL", agent.client, agent.task)

    def start(self, agent: Agent, session: int, step: int, time: float) -> WatchedRun:
        db = self._db
        db.run("UPDATE runs SET notes = NULL WHERE notes IS NOT NULL AND active < ?", time - _FORGOTTEN_AFTER)
        db.run("DELETE FROM call_marks WHERE time < ?", time - 86400)
        db.run(
            "INSERT INTO runs (client, task, subagent, subagent_type, session, first_step, started, active, calls) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
            *agent,
            session,
            step,
            time,
            time,
        )
        return WatchedRun(db.value("SELECT last_insert_rowid()"), agent, session, step)

    def save(self, run: WatchedRun, time: float) -> None:
        self._db.run(
            "UPDATE runs SET session = ?, first_step = ?, active = ?, calls = ?, tokens = ?, ending = ?, notes = ?, "
            "length = ?, meter = ?, cut_short = ? WHERE id = ?",
            *(run.session, run.first_step, time, run.calls, run.tokens, run.ending and run.ending.value),
            *(json.dumps(vars(run.notes)), run.length, json.dumps(run.meter), run.cut_short, run.number),
        )

    def add_tokens(self, agent: Agent, tokens: int) -> None:
        if run := self.latest(agent):
            self._db.run("UPDATE runs SET tokens = coalesce(tokens, 0) + ? WHERE id = ?", tokens, run.number)

    def close(self, run: WatchedRun) -> None:
        """No more is going to be heard of it."""
        ending = run.ending or Ending.INTERRUPTED
        self._db.run("UPDATE runs SET ending = ?, notes = NULL WHERE id = ?", ending.value, run.number)

    def forget_counts(self) -> None:
        """Each run that may go on is measured from here."""
        afresh = "json_array(length, coalesce(tokens, 0), 0, 0)"
        self._db.run(f"UPDATE runs SET notes = NULL, meter = {afresh} WHERE notes IS NOT NULL OR ending IS NULL")

    def mark(self, task: str, key: str) -> PendingCall | None:
        row = self._db.row(f"{_MARK} WHERE task = ? AND key = ?", task, key)
        return row and PendingCall(row[0], Phase(row[1]), *row[2:])

    def set_mark(self, agent: Agent, mark: PendingCall) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO call_marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(agent.task, mark.key, agent.subagent, mark.phase.value, *mark[2:]),
        )

    def unreported(self, agent: Agent, call: str | None) -> list[PendingCall]:
        """The agent's earlier tries at a writing call, which began and were never heard of again."""
        rows = self._db.rows(
            f"{_MARK} INDEXED BY call_marks_writing WHERE writing AND task = ? AND subagent = ? AND input = ? "
            "AND phase = 'started'",
            *(agent.task, agent.subagent, call),
        )
        return [PendingCall(row[0], Phase.STARTED, *row[2:]) for row in rows]

    def writing_tasks(self, since: float) -> set[str]:
        return set(self._db.column("SELECT task FROM call_marks WHERE writing AND time > ?", since))

    def end_calls(self, agent: Agent) -> None:
        """Those that it began and that never ended. What it put into the background goes on."""
        self._db.run(
            "DELETE FROM call_marks WHERE task = ? AND subagent = ? AND phase = 'started'", agent.task, agent.subagent
        )

    def end_writes(self, task: str) -> None:
        self._db.run("UPDATE call_marks SET writing = 0 WHERE writing AND task = ?", task)

    def files(self) -> LastSnapshot:
        step, tree, programs = self._db.get("guard_files", LastSnapshot())
        return LastSnapshot(step, tree, tuple(programs))

    def set_files(self, files: LastSnapshot) -> None:
        self._db.put("guard_files", files)

    def _runs(self, condition: str, *values: object) -> list[WatchedRun]:
        return list(map(_run, self._db.rows(f"{_RUN} WHERE {condition}", *values)))


def _run(row: Sequence[Any]) -> WatchedRun:
    run = WatchedRun(row[0], Agent(*row[1:5]), row[5], row[6])
    run.calls, run.tokens, run.ending, run.notes = row[7], row[8], row[9] and Ending(row[9]), RunState(row[10])
    run.length, run.meter, run.cut_short = row[11], row[12] or (), bool(row[13])
    return run

"""The journal's tables of the guard's runs, and of the calls that are in progress in them."""

import json
from collections.abc import Sequence
from typing import Any

from driftctl.model.agent_events import Agent, Ending
from driftctl.model.findings import LOOP_KINDS, Kind
from driftctl.model.runs import Feedback, LastSnapshot, LimitOffsets, PendingCall, Phase, RunRecord, RunRow, RunState
from driftctl.storage.database import Database
from driftctl.storage.journal.prompts import LATEST_OF_TASK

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
_COLUMNS = """id, client, task, subagent, subagent_type, session, first_step, started, active, calls, length, tokens,
    ending, cut_short, meter, feedback, prompt"""
_STOPPED = "cut_short OR ending = 'stopped'"
_STOP_REASONS = f"""SELECT run, json_extract(facts, '$.message') FROM guard_findings
    WHERE kind IN {tuple(map(str, (*LOOP_KINDS, Kind.CLAIMS_UNRELIABLE, Kind.OVER_LIMIT)))}
    AND run IN (SELECT id FROM runs WHERE {_STOPPED}) ORDER BY kind = 'over-limit', position"""
_SELECT_PENDING = "SELECT key, phase, stamp, input, step, time, writing FROM call_marks"
_KEEP_STATE_SECONDS, _KEEP_PENDING_SECONDS = 7 * 86400, 86400
_LATEST = "WHERE client = ? AND task = ? AND subagent = ? ORDER BY id DESC LIMIT 1"


class Runs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def latest(self, agent: Agent) -> RunRow | None:
        runs = self._select(_LATEST, *agent[:3])
        return runs[0] if runs else None

    def running_subagents(self, agent: Agent) -> list[RunRow]:
        clauses = "WHERE client = ? AND task = ? AND subagent > '' AND ending IS NULL"
        return self._select(clauses, agent.client, agent.task)

    def by_number(self, numbers: Sequence[int]) -> list[RunRow]:
        return self._select("WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id", json.dumps(numbers))

    def records(self, *, notable_since: float | None = None) -> list[RunRecord]:
        """Return the runs, oldest first. A stop's reason comes from its finding, so a prune or purge removes it.

        With `notable_since`, return only those that were stopped, have feedback, or have been running since then.
        """
        reasons = dict(self._db.rows(_STOP_REASONS))
        notable = f"?1 IS NULL OR {_STOPPED} OR feedback IS NOT NULL OR (ending IS NULL AND active > ?1)"
        runs = self._select(f"WHERE {notable} ORDER BY id", notable_since, with_state=False)
        return [run.to_record(reasons.get(run.number, "")) for run in runs]

    def count_with_calls(self) -> int:
        """Count the runs that made a call or were stopped, without subagents."""
        return int(self._db.value(f"SELECT count(*) FROM runs WHERE subagent = '' AND (length OR {_STOPPED})"))

    def latest_record(self, task: str | None) -> RunRecord | None:
        """Return the latest run of a task, or of any task, without its stop reason. Skip subagents."""
        condition, values = ("task = ? AND subagent = ''", (task,)) if task else ("subagent = ''", ())
        runs = self._select(f"WHERE {condition} ORDER BY id DESC LIMIT 1", *values, with_state=False)
        return runs[0].to_record() if runs else None

    def set_feedback(self, run: str, feedback: Feedback | None) -> None:
        self._db.run("UPDATE runs SET feedback = ? WHERE id = ?", feedback and feedback.value, int(run))

    def start(self, agent: Agent, session: int, step: int, time: float) -> RunRow:
        db = self._db
        db.run("UPDATE runs SET notes = NULL WHERE notes IS NOT NULL AND active < ?", time - _KEEP_STATE_SECONDS)
        db.run("DELETE FROM call_marks WHERE time < ?", time - _KEEP_PENDING_SECONDS)
        db.run(
            "INSERT INTO runs (client, task, subagent, subagent_type, session, first_step, started, active, calls, "
            f"prompt) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, {LATEST_OF_TASK})",
            *(*agent, session, step, time, time, agent.task),
        )
        number, prompt = db.row("SELECT id, prompt FROM runs WHERE id = last_insert_rowid()")
        return RunRow(number, agent, session, step, time, time, prompt=prompt)

    def save(self, run: RunRow, time: float) -> None:
        self._db.run(
            "UPDATE runs SET session = ?, first_step = ?, active = ?, calls = ?, tokens = ?, ending = ?, notes = ?, "
            "length = ?, meter = ?, cut_short = ?, prompt = ? WHERE id = ?",
            *(run.session, run.first_step, time, run.ended_calls, run.tokens, run.ending and run.ending.value),
            *(json.dumps(vars(run.state)), run.admitted_calls, json.dumps(run.meter), run.cut_short, run.prompt),
            run.number,
        )

    def add_tokens(self, agent: Agent, tokens: int) -> None:
        sql = f"UPDATE runs SET tokens = coalesce(tokens, 0) + ? WHERE id = (SELECT id FROM runs {_LATEST})"
        self._db.run(sql, tokens, *agent[:3])

    def close(self, run: RunRow) -> None:
        """End a run that will get no more events, and drop its state."""
        ending = run.ending or Ending.INTERRUPTED
        self._db.run("UPDATE runs SET ending = ?, notes = NULL WHERE id = ?", ending.value, run.number)

    def delete_unless_stopped(self, number: int) -> None:
        self._db.run("DELETE FROM runs WHERE id = ? AND ending != 'stopped'", number)

    def reset_counts(self) -> None:
        """Restart the count toward the limit in every run that may continue."""
        offsets = "json_array(length, coalesce(tokens, 0), 0, 0)"
        self._db.run(f"UPDATE runs SET notes = NULL, meter = {offsets} WHERE notes IS NOT NULL OR ending IS NULL")

    def pending_call(self, task: str, key: str) -> PendingCall | None:
        row = self._db.row(f"{_SELECT_PENDING} WHERE task = ? AND key = ?", task, key)
        return row and PendingCall(row[0], Phase(row[1]), *row[2:])

    def save_pending_call(self, agent: Agent, call: PendingCall) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO call_marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(agent.task, call.key, agent.subagent, call.phase.value, *call[2:]),
        )

    def unfinished_attempts(self, agent: Agent, call: str | None) -> list[PendingCall]:
        """Return the agent's earlier attempts at a writing call that started and never reported an end."""
        rows = self._db.rows(
            f"{_SELECT_PENDING} INDEXED BY call_marks_writing WHERE writing AND task = ? AND subagent = ? "
            "AND input = ? AND phase = 'started'",
            *(agent.task, agent.subagent, call),
        )
        return [PendingCall(row[0], Phase.STARTED, *row[2:]) for row in rows]

    def writing_tasks(self, since: float) -> set[str]:
        return set(self._db.column("SELECT task FROM call_marks WHERE writing AND time > ?", since))

    def end_calls(self, agent: Agent) -> None:
        """Delete the agent's calls that started and never ended. Keep its background calls."""
        self._db.run(
            "DELETE FROM call_marks WHERE task = ? AND subagent = ? AND phase = 'started'", agent.task, agent.subagent
        )

    def end_writes(self, task: str) -> None:
        self._db.run("UPDATE call_marks SET writing = 0 WHERE writing AND task = ?", task)

    def last_snapshot(self) -> LastSnapshot:
        step, tree, programs = self._db.get("guard_files", LastSnapshot())
        return LastSnapshot(step, tree, tuple(programs))

    def set_last_snapshot(self, files: LastSnapshot) -> None:
        self._db.put("guard_files", files)

    def _select(self, clauses: str, *values: object, with_state: bool = True) -> list[RunRow]:
        """Return the matching runs. `with_state=False` saves parsing each run's state, but they must not be saved."""
        rows = self._db.rows(f"SELECT {_COLUMNS}, {'notes' if with_state else 'NULL'} FROM runs {clauses}", *values)
        unused = None if with_state else RunState(None)
        return [_run_from_row(row, unused or RunState(row[17])) for row in rows]


def _run_from_row(row: Sequence[Any], state: RunState) -> RunRow:
    session, first_step, started, active, ended, admitted, tokens, ending, cut_short, offsets, feedback = row[5:16]
    return RunRow(
        *(row[0], Agent(*row[1:5]), session, first_step, started, active, ended, admitted, tokens),
        ending=ending and Ending(ending),
        cut_short=bool(cut_short),
        meter=LimitOffsets(*offsets or ()),
        feedback=feedback and Feedback(feedback),
        state=state,
        prompt=row[16],
    )

"""The journal's runs as the brake learns from them. No hook needs this."""

from collections.abc import Sequence
from typing import Any

from driftctl.journal.database import Database
from driftctl.model.agent_events import Ending
from driftctl.model.limits import Feedback, Meter, RunRecord

_RECORD = """SELECT id, client, task, started, active, length, tokens, ending, cut_short, meter, subagent, session,
    feedback FROM runs"""
_WHY_STOPPED = """SELECT run, json_extract(facts, '$.message') FROM guard_findings
    WHERE kind IN ('loop', 'near-repeat', 'cycle', 'thinking-loop', 'over-limit')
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
        meter=Meter(*meter or ()),
        subagent=subagent,
        session=session,
        feedback=feedback and Feedback(feedback),
    )

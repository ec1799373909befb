"""The journal's table of the guard's findings. Unlike other findings, they cannot be recomputed from the steps."""

import json
from collections.abc import Mapping
from typing import Any

from driftctl.model.findings import Finding, Kind
from driftctl.model.llm_messages import HoldOutcome, PastHold
from driftctl.storage.database import Database
from driftctl.text.redaction import redact_stored

SCHEMA = """
CREATE TABLE guard_findings (
    position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, step INTEGER NOT NULL, kind TEXT NOT NULL, usd REAL,
    facts JSON_TEXT NOT NULL, run INTEGER
);
CREATE INDEX guard_findings_by_step ON guard_findings (step)
"""
_IS_OPEN = "kind != 'unverified-done' OR NOT EXISTS (SELECT 1 FROM checks WHERE outcome = 'pass' AND step >= it.step)"


class GuardFindings:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, finding: Finding, run: int) -> None:
        row = (finding.id, finding.step, finding.kind.value, json.dumps(finding._asdict()), run)
        self._db.run("INSERT OR IGNORE INTO guard_findings VALUES (NULL, ?, ?, ?, NULL, ?, ?)", *row)

    def set_cost(self, finding: Finding, usd: float | None) -> None:
        self._db.run("UPDATE guard_findings SET usd = ? WHERE id = ?", usd, finding.id)

    def latest_id(self, run: int, kind: Kind) -> str | None:
        sql = "SELECT id FROM guard_findings WHERE run = ? AND kind = ? ORDER BY position DESC LIMIT 1"
        finding: str | None = self._db.value(sql, run, kind.value)
        return finding

    def add_hold(self, finding: str, call_id: str, outcome: HoldOutcome, time: float) -> None:
        """Store how a held call ended. It is kept with the finding that caused it, and is pruned with that."""
        patch = json.dumps({"evidence": {"holds": {call_id: [outcome.value, time]}}})
        self._db.run("UPDATE guard_findings SET facts = json_patch(facts, ?) WHERE id = ?", patch, finding)

    def past_holds(self) -> list[PastHold]:
        """Return the held calls that have ended, latest first."""
        rows = self._db.rows(
            "SELECT hold.key, json_extract(hold.value, '$[0]'), json_extract(hold.value, '$[1]'), found.id, run, "
            "prompt FROM guard_findings AS found JOIN runs ON runs.id = run, "
            "json_each(facts, '$.evidence.holds') AS hold ORDER BY 3 DESC"
        )
        return [PastHold(call_id, HoldOutcome(outcome), *rest) for call_id, outcome, *rest in rows]

    def has_open(self, kind: Kind, session: int) -> bool:
        condition = f"kind = ? AND json_extract(facts, '$.session') = ? AND ({_IS_OPEN})"
        return bool(self._db.value(f"SELECT 1 FROM guard_findings AS it WHERE {condition}", kind.value, session))

    def since(self, step: int) -> list[Finding]:
        """Return the findings from `step` on. A test run that passes on or after its step resolves unverified-done."""
        from driftctl.storage.index.findings import finding_from_row  # Most agent hooks need no index.

        rows = self._db.rows(
            f"SELECT {_IS_OPEN}, facts, usd, (SELECT prompt FROM runs WHERE runs.id = run) FROM guard_findings AS it "
            "WHERE step >= ? ORDER BY step, position",
            step,
        )
        return [
            finding_from_row(is_open, data | {"cost_usd": usd, "prompt": prompt, "message": _message(data)})
            for is_open, data, usd, prompt in rows
        ]


def _message(data: Mapping[str, Any]) -> str:
    message = redact_stored(data["message"])
    if not (holds := data.get("evidence", {}).get("holds")):
        return message
    call_id, (outcome, _) = list(holds.items())[-1]
    return f"{message}. Held call {call_id} was {HoldOutcome(outcome).text}"

"""The journal's table of the guard's findings. Unlike other findings, they cannot be recomputed from the steps."""

import json

from driftctl.model.findings import Finding, Kind
from driftctl.storage.database import Database
from driftctl.text.redaction import redact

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
        return [  # The release that stored a message may have known fewer forms of secret.
            finding_from_row(is_open, data | {"cost_usd": usd, "prompt": prompt, "message": redact(data["message"])})
            for is_open, data, usd, prompt in rows
        ]

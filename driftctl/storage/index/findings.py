"""The part of the index that holds findings."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from driftctl.model.findings import Finding, FindingState, Kind, Severity
from driftctl.storage.database import Database
from driftctl.system.paths import encode

SCHEMA = """
CREATE TABLE findings (position INTEGER PRIMARY KEY, id TEXT UNIQUE, step INTEGER, open INTEGER, facts JSON_TEXT);
CREATE INDEX findings_by_step ON findings (step);
CREATE TABLE watches (path PATH_BLOB, id TEXT, PRIMARY KEY (path, id)) WITHOUT ROWID;
CREATE INDEX watches_by_id ON watches (id)
"""


class Findings:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, finding: Finding) -> None:
        is_open = finding.state is FindingState.OPEN
        row = (finding.id, finding.step, is_open, json.dumps(vars(finding)))
        self._db.run("INSERT OR IGNORE INTO findings VALUES (NULL, ?, ?, ?, ?)", *row)
        if is_open:
            self._db.many(
                "INSERT OR IGNORE INTO watches VALUES (?, ?)", ((encode(it), finding.id) for it in finding.watched)
            )

    def resolve(self, finding: Finding) -> None:
        self._db.run("UPDATE findings SET open = 0 WHERE id = ?", finding.id)
        self._db.run("DELETE FROM watches WHERE id = ?", finding.id)

    def follow(self, moves: Iterable[tuple[str, str]]) -> None:
        """Whatever watched the first path of a pair now watches the second too."""
        self._db.many(
            "INSERT OR IGNORE INTO watches SELECT ?, id FROM watches WHERE path = ?",
            ((encode(new), encode(old)) for old, new in moves),
        )

    def touched(self, paths: Iterable[str], since: int) -> list[Finding]:
        """The open findings that watch one of the paths, and all recent ones."""
        ids = set(self._db.column("SELECT id FROM findings WHERE open AND step >= ?", since))
        keys = [encode(path) for path in set(paths)]
        for batch in (keys[start : start + 500] for start in range(0, len(keys), 500)):
            ids.update(self._db.column(f"SELECT id FROM watches WHERE path IN ({','.join('?' * len(batch))})", *batch))
        return [
            replace(
                finding_from(*self._db.row("SELECT open, facts FROM findings WHERE id = ?", it)),
                watched=tuple(self._db.column("SELECT path FROM watches WHERE id = ?", it)),
            )
            for it in sorted(ids)
        ]

    def since(self, step: int) -> list[Finding]:
        """In an order that does not depend on when they were worked out."""
        found = [finding_from(*row) for row in self._db.rows("SELECT open, facts FROM findings WHERE step >= ?", step)]
        return sorted(found, key=lambda it: (it.step, -it.severity.rank, it.kind, it.path or "", it.line or 0, it.id))


def finding_from(is_open: int, facts: Mapping[str, Any]) -> Finding:
    typed = {key: tuple(value) if isinstance(value, list) else value for key, value in facts.items()}
    state = FindingState.OPEN if is_open else FindingState.RESOLVED
    return replace(Finding(**typed), kind=Kind(facts["kind"]), severity=Severity(facts["severity"]), state=state)  # type: ignore[arg-type]

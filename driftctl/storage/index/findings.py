"""The index tables for findings, and for the paths and functions whose changes may resolve each one."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from driftctl.model.findings import Finding, FindingState, Kind, Severity
from driftctl.storage.database import Database
from driftctl.storage.index.steps import select_by_paths
from driftctl.system.paths import encode

SCHEMA = """
CREATE TABLE findings (position INTEGER PRIMARY KEY, id TEXT UNIQUE, step INTEGER, open INTEGER, facts JSON_TEXT);
CREATE INDEX findings_by_step ON findings (step);
CREATE TABLE open_findings (
    step INTEGER, id TEXT, kind TEXT, severity TEXT, discards INTEGER, evidence_keys TEXT, PRIMARY KEY (step, id)
) WITHOUT ROWID;
CREATE TABLE watches (path PATH_BLOB, id TEXT, PRIMARY KEY (path, id)) WITHOUT ROWID;
CREATE INDEX watches_by_id ON watches (id)
"""


class OpenGroup(NamedTuple):
    severity: Severity
    steps: list[int]
    ids: list[str]


class FindingTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, finding: Finding) -> None:
        is_open = finding.state is FindingState.OPEN
        row = (finding.id, finding.step, is_open, json.dumps(finding._asdict()))
        self._db.run("INSERT OR IGNORE INTO findings VALUES (NULL, ?, ?, ?, ?)", *row)
        if is_open:
            self._db.run(
                "INSERT OR IGNORE INTO open_findings SELECT step, id, ?, ?, ?, ? FROM findings WHERE id = ? AND open",
                *(finding.kind.value, finding.severity.value, finding.is_discard_warning, " ".join(finding.evidence)),
                finding.id,
            )
            dependencies = ((encode(it), finding.id) for it in finding.watched)
            self._db.many("INSERT OR IGNORE INTO watches VALUES (?, ?)", dependencies)

    def resolve(self, finding: Finding) -> None:
        self._db.run("UPDATE findings SET open = 0 WHERE id = ?", finding.id)
        self._db.run("DELETE FROM open_findings WHERE step = ? AND id = ?", finding.step, finding.id)
        self._db.run("DELETE FROM watches WHERE id = ?", finding.id)

    def follow_moves(self, moves: Iterable[tuple[str, str]]) -> None:
        """For each pair of paths, make the findings that depend on the old path depend on the new one too."""
        rows = ((encode(new), encode(old)) for old, new in moves)
        self._db.many("INSERT OR IGNORE INTO watches SELECT ?, id FROM watches WHERE path = ?", rows)

    def affected_by(self, paths: Iterable[str], since: int) -> list[Finding]:
        """Return the open findings that depend on one of the paths, or whose step is `since` or later."""
        ids = set(self._db.column("SELECT id FROM findings WHERE open AND step >= ?", since))
        ids.update(row[0] for row in select_by_paths(self._db, "SELECT id FROM watches WHERE path IN ({})", set(paths)))
        wanted, watched = json.dumps(list(ids)), defaultdict(list)
        among = "WHERE id IN (SELECT value FROM json_each(?))"
        for finding_id, path in self._db.rows(f"SELECT id, path FROM watches {among} ORDER BY id, path", wanted):
            watched[finding_id].append(path)
        # A unary plus leaves the JSON as text.
        rows = self._db.rows(f"SELECT id, open, +facts FROM findings {among} ORDER BY id", wanted)
        return [_parse_finding(*row)._replace(watched=tuple(watched[finding_id])) for finding_id, *row in rows]

    def with_ids(self, ids: Iterable[str]) -> list[Finding]:
        sql = "SELECT open, facts FROM findings WHERE id IN (SELECT value FROM json_each(?)) ORDER BY position"
        return [finding_from_row(*row) for row in self._db.rows(sql, json.dumps(list(ids)))]

    def since(self, step: int, *, open_only: bool = False) -> list[Finding]:
        """Return the findings from `step` on, in an order that does not depend on when they were computed."""
        rows = self._db.rows("SELECT open, +facts FROM findings WHERE step >= ? AND open >= ?", step, open_only)
        return sorted(starmap(_parse_finding, rows), key=_order)

    def sorted_by_ids(self, ids: Iterable[str]) -> list[Finding]:
        return sorted(self.with_ids(ids), key=_order)

    def open_ids(self, evidence_key: str, kind: Kind, sharing_step: Collection[Kind]) -> list[str]:
        """Return the open findings that have the key or the kind, or are among several of `sharing_step` in a step."""
        mergeable = "open_findings WHERE kind IN (SELECT value FROM json_each(?3))"
        return self._db.column(
            "SELECT id FROM open_findings WHERE instr(evidence_keys, ?1) OR kind = ?2 UNION "
            f"SELECT id FROM {mergeable} AND step IN (SELECT step FROM {mergeable} GROUP BY step HAVING count(*) > 1)",
            *(evidence_key, kind, json.dumps(list(sharing_step))),
        )

    def open_groups(self, without_ids: Iterable[str], without_kinds: Iterable[Kind]) -> Iterator[OpenGroup]:
        """Group the other open findings by how urgent they are, without parsing them or making a row for each."""
        for severity, *lists in self._db.rows(
            "SELECT severity, json_group_array(step), group_concat(id) FROM open_findings "
            "WHERE id NOT IN (SELECT value FROM json_each(?)) AND kind NOT IN (SELECT value FROM json_each(?)) "
            "GROUP BY severity, discards",
            *(json.dumps(list(without_ids)), json.dumps(list(without_kinds))),
        ):
            yield OpenGroup(severity, json.loads(lists[0]), lists[1].split(","))


def _order(finding: Finding) -> tuple[object, ...]:
    return finding.step, -finding.severity.rank, finding.kind, finding.path or "", finding.line or 0, finding.id


@lru_cache(maxsize=2048)
def _parse_finding(is_open: int, facts: str) -> Finding:
    """The open findings are loaded again and again: by each tree, and by each step that changes their files."""
    return finding_from_row(is_open, json.loads(facts))


def finding_from_row(is_open: int, data: Mapping[str, Any]) -> Finding:
    typed = {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
    state = FindingState.OPEN if is_open else FindingState.RESOLVED
    return Finding(**typed)._replace(kind=Kind(data["kind"]), severity=Severity(data["severity"]), state=state)  # type: ignore[arg-type]

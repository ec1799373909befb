"""The journal's table of what was asked for, besides a prompt's own text: plans, answers, tickets and failures."""

import json

from driftctl.model.prompts import Evidence, EvidenceSource, Terms
from driftctl.storage.database import Database
from driftctl.storage.journal.prompts import LATEST_OF_TASK

_MAX_PER_SOURCE = 30


class EvidenceTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, task: str | None, evidence: Evidence) -> None:
        """Store evidence with the task's current prompt, unless it has none, has the same, or has enough."""
        prompt, terms = self._db.value(f"SELECT {LATEST_OF_TASK}", task), evidence.terms
        packed = json.dumps([terms.size, list(terms.counts), list(terms.counts.values())], separators=(",", ":"))
        known = self._db.column(
            "SELECT terms = ? FROM evidence WHERE prompt = ? AND source = ?", packed, prompt, evidence.source.value
        )
        if prompt and terms.counts and not any(known) and len(known) < _MAX_PER_SOURCE:
            values = prompt, evidence.source.value, evidence.label, evidence.step, packed
            self._db.run("INSERT INTO evidence VALUES (NULL, ?, ?, ?, ?, ?)", *values)

    def of_prompt(self, prompt: int) -> list[Evidence]:
        rows = self._db.rows("SELECT source, terms, label, step FROM evidence WHERE prompt = ? ORDER BY id", prompt)
        return [Evidence(EvidenceSource(source), _unpack(terms), label, step) for source, terms, label, step in rows]


def _unpack(packed: str) -> Terms:
    size, keys, counts = json.loads(packed)
    return Terms(dict(zip(keys, counts, strict=True)), size)

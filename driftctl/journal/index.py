"""index.db: everything that can be worked out again from the shadow repository and the journal."""

from pathlib import Path

from driftctl.journal import findings, ledger, lineage, origins, survey
from driftctl.journal.database import open_disposable

LAYOUT = 13
"""Raised whenever the same history would give a different index."""


class Index:
    def __init__(self, path: Path, key: str) -> None:
        self.db = open_disposable(path, key, ";".join(it.SCHEMA for it in (ledger, survey, origins, lineage, findings)))
        self.ledger = ledger.Ledger(self.db)
        self.survey = survey.Survey(self.db)
        self.origins = origins.Origins(self.db)
        self.lineage = lineage.Lineage(self.db)
        self.findings = findings.Findings(self.db)

"""index.db: everything that can be worked out again from the shadow repository and the journal."""

from pathlib import Path

from driftctl.journal import findings, ledger, lineage, origins, survey
from driftctl.journal.database import Database, discard


class Index:
    """`key` stands for all that its content depends on. An index made under another key is started afresh."""

    def __init__(self, path: Path, key: str) -> None:
        self.db = Database(path, durable=False)
        if self.db.version and self.db.get("key") != key:
            self.db.close()
            discard(path)
            self.db = Database(path, durable=False)
        if not self.db.version:
            with self.db.transaction():
                self.db.create(";".join(part.SCHEMA for part in (ledger, survey, origins, lineage, findings)))
                self.db.put("key", key)
                self.db.set_version(1)
        self.ledger = ledger.Ledger(self.db)
        self.survey = survey.Survey(self.db)
        self.origins = origins.Origins(self.db)
        self.lineage = lineage.Lineage(self.db)
        self.findings = findings.Findings(self.db)

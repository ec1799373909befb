"""Opens index.db, which can be rebuilt from the shadow repository and the journal."""

from pathlib import Path

from driftctl.storage.database import open_disposable
from driftctl.storage.index import blame, findings, functions, search, steps

LAYOUT = 30
"""Increase this whenever the same history would give a different index."""


class Index:
    def __init__(self, path: Path, key: str) -> None:
        self.db = open_disposable(path, key, ";".join(it.SCHEMA for it in (steps, search, blame, functions, findings)))
        self.steps = steps.StepTable(self.db)
        self.search = search.SearchIndex(self.db)
        self.blame = blame.BlameTable(self.db)
        self.functions = functions.FunctionTable(self.db)
        self.findings = findings.FindingTable(self.db)

"""Opens the index, which can be rebuilt from the shadow repository and the journal.

It is two files, because SQLite allows one writer at a time: recording writes `index.db`, and analysis `analysis.db`.
"""

import os
from pathlib import Path

from driftctl.storage.database import discard, open_disposable
from driftctl.storage.index import blame, deferred, findings, functions, line_counts, search, steps
from driftctl.storage.layout import ANALYSIS, INDEX
from driftctl.system.errors import DriftError

LAYOUT = 37
"""Increase this whenever the same history would give a different index."""
FILES = (INDEX, ANALYSIS)


class Index:
    def __init__(self, store_dir: Path, key: str) -> None:
        self.db = open_disposable(store_dir / INDEX, key, f"{steps.SCHEMA};{deferred.SCHEMA}")
        try:
            if not self.db.get("identity"):
                self.db.put("identity", os.urandom(8).hex())
            self.identity: str = self.db.get("identity")
            """A rebuilt index has another one, so that it is never used with results from the old one."""
            schema = ";".join(it.SCHEMA for it in (search, blame, line_counts, functions, findings))
            self.analysis = open_disposable(store_dir / ANALYSIS, self.identity, schema)
        except DriftError:
            self.db.close()
            raise
        self.steps = steps.StepTable(self.db)
        self.deferred = deferred.DeferredTable(self.db)
        self.search = search.SearchIndex(self.analysis)
        self.blame = blame.BlameTable(self.analysis)
        self.line_counts = line_counts.LineCountTable(self.analysis)
        self.functions = functions.FunctionTable(self.analysis)
        self.findings = findings.FindingTable(self.analysis)

    def close(self) -> None:
        self.db.close()
        self.analysis.close()


def discard_index(store_dir: Path) -> None:
    for name in FILES:
        discard(store_dir / name)

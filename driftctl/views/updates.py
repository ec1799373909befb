"""What `watch` has to say."""

import sys
from dataclasses import replace

from driftctl.views import documents
from driftctl.views.findings import show_findings
from driftctl.views.steps import show_snapshot, snapshot_document
from driftctl.views.terminal import Terminal
from driftctl.workflows.vigil import Update


def show_update(terminal: Terminal, update: Update, *, as_json: bool, quiet: bool) -> None:
    snapshot = update.snapshot and replace(update.snapshot, findings=update.findings, pending=False)
    if as_json:
        elsewhere = {"created": False, "findings": [documents.finding(it) for it in update.findings]}
        terminal.json(snapshot_document(snapshot) if snapshot else elsewhere, one_line=True)
    elif snapshot:
        show_snapshot(terminal, snapshot, quiet=quiet)
    else:
        show_findings(terminal, update.findings)
    sys.stdout.flush()

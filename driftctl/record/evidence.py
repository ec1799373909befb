"""Storing a text that shows what was asked for, as redacted and hashed terms."""

from collections.abc import Sequence

from driftctl.model.prompts import Evidence
from driftctl.storage.journal.journal import Journal
from driftctl.text.decoding import well_formed
from driftctl.text.phrases import shortened
from driftctl.text.redaction import redact_start
from driftctl.text.terms import MAX_TEXT, terms_in
from driftctl.toolcalls.evidence import EvidenceText

_MAX_LABEL = 32


def save_evidence(journal: Journal, task: str | None, found: EvidenceText, step: int, secrets: Sequence[str]) -> None:
    """The evidence counts for the steps after `step` of the task's current prompt."""
    label = shortened(redact_start(found.label, 300, secrets), _MAX_LABEL)
    terms = terms_in(redact_start(found.text, MAX_TEXT, secrets))
    journal.evidence.add(task, Evidence(found.source, terms, well_formed(label), step))

"""Checks in words, for a person or an agent."""

from driftctl.model.checks import Check, Outcome
from driftctl.text.decoding import printable
from driftctl.text.words import counted, shortened
from driftctl.workflows.checks import Green

VERBS = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.UNKNOWN: "proves nothing"}


def check_text(check: Check) -> str:
    return f"step {check.step}, where `{shortened(printable(check.command), 80)}` {VERBS[check.outcome]}"


def green_text(green: Green) -> str:
    changed = len(green.changed_since)
    return f"{check_text(green.check)}; {counted(changed, 'file') if changed else 'no code'} changed since"

"""Shows what the `check` command found, and how to go on."""

from collections.abc import Sequence
from enum import Enum

from driftctl.model.findings import Finding, Severity
from driftctl.views import json
from driftctl.views.findings import severity_counts, show_findings
from driftctl.views.terminal import Terminal


class Checked(Enum):
    """What was checked, and how a fix gets into it."""

    STAGED = "what is staged", "stage it"
    PATCH = "the patch", "make the patch again"
    RANGE = "the range", "commit it"


def check_document(findings: Sequence[Finding]) -> json.Document:
    return {"findings": [json.finding(it) for it in findings]}


def show_check(
    terminal: Terminal, findings: Sequence[Finding], level: Severity, checked: Checked, *, is_hook: bool
) -> None:
    subject, next_step = checked.value
    is_commit = is_hook and checked is Checked.STAGED
    blocking = [it for it in findings if it.severity.rank >= level.rank]
    shown = [it for it in findings if not is_hook or it.severity is not Severity.NOTE or level is Severity.NOTE]
    if not shown:
        if not is_hook:
            terminal.line(f"No findings in {subject}.")
        return
    show_findings(terminal, shown, fold=is_commit)
    terminal.line()
    if not blocking:
        terminal.line(f"driftctl: {severity_counts(shown)}." + (" The commit goes ahead." if is_commit else ""))
        return
    terminal.line((f"driftctl: {severity_counts(shown)}." + (" The commit is stopped." if is_commit else ""), "bold"))
    if is_commit and len(shown) > 3:
        terminal.line("To see every one:  driftctl check")
    terminal.line(f"To fix it:         change the code, and {next_step}")
    if checked is Checked.STAGED:
        terminal.line("To go ahead:       git commit --no-verify")
        terminal.line("                   or, to keep other hooks: DRIFTCTL_OFF=1 git commit")
    for kind in dict.fromkeys(it.kind for it in blocking):
        terminal.line(f"To drop the rule:  driftctl config set rules.{kind} false")

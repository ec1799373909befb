"""Shows what the `check` command found, and how to go on."""

from collections.abc import Sequence

from driftctl.model.findings import Finding, Severity
from driftctl.views import json
from driftctl.views.findings import severity_counts, show_findings
from driftctl.views.terminal import Terminal


def check_document(findings: Sequence[Finding]) -> json.Document:
    return {"findings": [json.finding(it) for it in findings]}


def show_check(
    terminal: Terminal, findings: Sequence[Finding], level: Severity, *, is_hook: bool, is_patch: bool
) -> None:
    blocking = [it for it in findings if it.severity.rank >= level.rank]
    shown = [it for it in findings if not is_hook or it.severity is not Severity.NOTE or level is Severity.NOTE]
    if not shown:
        if not is_hook:
            terminal.line(f"No findings in {'the patch' if is_patch else 'what is staged'}.")
        return
    show_findings(terminal, shown, fold=is_hook)
    terminal.line()
    if not blocking:
        terminal.line(f"driftctl: {severity_counts(shown)}." + (" The commit goes ahead." if is_hook else ""))
        return
    terminal.line((f"driftctl: {severity_counts(shown)}." + (" The commit is stopped." if is_hook else ""), "bold"))
    if is_hook and len(shown) > 3:
        terminal.line("To see every one:  driftctl check")
    terminal.line(f"To fix it:         change the code, and {'make the patch again' if is_patch else 'stage it'}")
    if not is_patch:
        terminal.line("To go ahead:       git commit --no-verify, or DRIFTCTL_OFF=1 git commit to keep other hooks")
    for kind in dict.fromkeys(it.kind for it in blocking):
        terminal.line(f"To drop the rule:  driftctl config set rules.{kind} false")

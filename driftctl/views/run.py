"""Shows what `run` adds to a command's own output."""

from driftctl.model.calls import CheckRun
from driftctl.model.findings import FindingState, Severity
from driftctl.runner.results import VERBS
from driftctl.runner.run import RunResult
from driftctl.text.decoding import printable
from driftctl.views import json
from driftctl.views.formatting import command_line
from driftctl.views.terminal import Terminal

_MAX_LISTED = 5


def show_run_summary(terminal: Terminal, run: RunResult) -> None:
    """Print the summary to stderr, because stdout belongs to the command."""
    lines = [run.process.start_error] if run.process.start_error else []
    if run.check:
        lines.append(f"the check {VERBS[run.check.outcome]} on step {run.check.step}: {run.check.reason}")
    elif run.call and not run.process.start_error:
        lines.append("this did not count as a check. To make it one, add the command to the setting checks.commands")
    if run.call and run.call.step_after != run.call.step_before:
        lines.append(f"the files that changed are recorded as step {run.call.step_after}")
    warnings = [it for it in run.findings if it.state is FindingState.OPEN and it.severity is not Severity.NOTE]
    for finding in warnings[:_MAX_LISTED]:
        hint = f". See {command_line(finding.command)}" if finding.command else ""
        lines.append(f"{finding.severity}: step {finding.step}: {finding.message}{hint}")
    if warnings[_MAX_LISTED:]:
        lines.append(f"`driftctl drift` has {len(warnings) - _MAX_LISTED:,} more")
    for line in lines:
        terminal.say(f"driftctl: {printable(line)}")


def run_document(run: RunResult) -> json.Document:
    return {
        "exit_status": run.process.exit_status,
        "recorded": run.call is not None,
        "command": run.call and run.call.input.excerpt,
        "step_before": run.call and run.call.step_before,
        "step_after": run.call and run.call.step_after,
        "check": check_document(run.check),
        "findings": [json.finding(it) for it in run.findings],
    }


def check_document(check: CheckRun | None) -> json.Document | None:
    if not check:
        return None
    return {"step": check.step, "command": check.command, "outcome": check.outcome, "reason": check.reason}

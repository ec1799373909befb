"""What `run` adds to a command's own output."""

from driftctl.model.calls import Check
from driftctl.model.findings import FindingState, Severity
from driftctl.runner.results import VERBS
from driftctl.runner.run import RunResult
from driftctl.text.decoding import printable
from driftctl.views import json
from driftctl.views.formatting import command_line
from driftctl.views.terminal import Terminal

_LISTED = 5


def say_run(terminal: Terminal, ran: RunResult) -> None:
    """All on stderr: stdout is the command's."""
    lines = [ran.ending.refusal] if ran.ending.refusal else []
    if ran.check:
        lines.append(f"the check {VERBS[ran.check.outcome]} on step {ran.check.step}: {ran.check.reason}")
    if ran.call and ran.call.step_after != ran.call.step_before:
        lines.append(f"the files that changed are recorded as step {ran.call.step_after}")
    alarms = [it for it in ran.findings if it.state is FindingState.OPEN and it.severity is not Severity.NOTE]
    for it in alarms[:_LISTED]:
        remedy = f". See {command_line(it.command)}" if it.command else ""
        lines.append(f"{it.severity}: step {it.step}: {it.message}{remedy}")
    if alarms[_LISTED:]:
        lines.append(f"`driftctl drift` has {len(alarms) - _LISTED:,} more")
    for line in lines:
        terminal.say(f"driftctl: {printable(line)}")


def run_document(ran: RunResult) -> json.Document:
    return {
        "exit_status": ran.ending.exit_status,
        "recorded": ran.call is not None,
        "command": ran.call and ran.call.input.excerpt,
        "step_before": ran.call and ran.call.step_before,
        "step_after": ran.call and ran.call.step_after,
        "check": check_document(ran.check),
        "findings": [json.finding(it) for it in ran.findings],
    }


def check_document(check: Check | None) -> json.Document | None:
    if not check:
        return None
    return {"step": check.step, "command": check.command, "outcome": check.outcome, "reason": check.reason}

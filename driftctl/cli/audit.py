from pathlib import Path

import click

from driftctl.cli.base import PATH, Command, fail_on_option
from driftctl.cli.invocation import Invocation
from driftctl.guard.audit import audit
from driftctl.model.findings import Severity
from driftctl.system.errors import DriftError
from driftctl.views.audit import audit_document, show_audit


@click.command(
    cls=Command,
    examples=["driftctl audit ~/.claude/projects/*/*.jsonl", "driftctl audit runs.jsonl.xz --fail-on warning --json"],
)
@click.argument("files", type=PATH, metavar="FILE...", nargs=-1, required=True)
@click.option("--all", "everything", is_flag=True, help="Also list the runs that have no findings.")
@fail_on_option()
def audit_command(app: Invocation, files: tuple[str, ...], everything: bool, fail_on: str | None) -> None:
    """Run the guard's rules over saved transcripts or runs.

    It reads transcripts of Claude Code, Codex, Gemini CLI, Pi and SWE-agent, Anthropic and OpenAI histories, and runs
    files, plain or compressed. It needs no project, and records nothing.
    """
    result = audit(list(map(Path, files)), app.configuration.settings, app.terminal)
    if result.runs or not result.unreadable:
        app.report(lambda: audit_document(result), lambda terminal: show_audit(terminal, result, everything=everything))
    if result.unreadable:
        raise DriftError("\n".join(reason for _, reason in result.unreadable))
    if fail_on and result.reaches(Severity(fail_on)):
        app.exit_status = 1

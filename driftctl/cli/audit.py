import signal
from contextlib import suppress
from pathlib import Path

import click

from driftctl.cli.base import PATH, Command, fail_on_option
from driftctl.cli.invocation import Invocation
from driftctl.guard.audit import audit
from driftctl.model.findings import Severity
from driftctl.system.errors import DriftError
from driftctl.views.audit import audit_document, show_audit, show_followed


@click.command(
    cls=Command,
    examples=[
        "driftctl audit ~/.claude/projects/*/*.jsonl",
        "driftctl audit runs.jsonl.xz --fail-on warning --json",
        "driftctl audit --follow session.jsonl --fail-on error",
    ],
)
@click.argument("files", type=PATH, metavar="FILE...", nargs=-1, required=True)
@click.option("--all", "everything", is_flag=True, help="Also list the runs that have no findings.")
@click.option("--follow", is_flag=True, help="Keep reading one transcript as it grows, and print each new finding.")
@fail_on_option()
def audit_command(app: Invocation, files: tuple[str, ...], everything: bool, follow: bool, fail_on: str | None) -> None:
    """Run the guard's rules over saved transcripts or runs.

    It reads transcripts of Claude Code, Codex, Gemini CLI, Pi and SWE-agent, Anthropic and OpenAI histories, and runs
    files, plain or compressed. It needs no project, and records nothing.

    With --follow it runs until it is interrupted, or until a finding reaches the level of --fail-on. With --json it
    then prints one object on each line.
    """
    if follow:
        if len(files) > 1 or everything:
            raise click.UsageError("--follow takes one file, and no --all.")
        _follow(app, files[0], fail_on)
        return
    result = audit(list(map(Path, files)), app.configuration.settings, app.terminal)
    if result.runs or not result.unreadable:
        app.report(lambda: audit_document(result), lambda terminal: show_audit(terminal, result, everything=everything))
    if result.unreadable:
        raise DriftError("\n".join(reason for _, reason in result.unreadable))
    if fail_on and result.reaches(Severity(fail_on)):
        app.exit_status = 1


def _follow(app: Invocation, file: str, fail_on: str | None) -> None:
    from driftctl.guard.follow import Follower

    follower = Follower(Path(file), app.configuration.settings, app.location.root, app.terminal)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        app.terminal.say(f"Following {file}. Ctrl-C stops.")
        for run, hit in follower.follow():
            show_followed(app.terminal, file, run, hit, as_json=app.json)
            if fail_on and hit.severity.rank >= Severity(fail_on).rank:
                app.exit_status = 1
                return

import click

from driftctl.cli.base import Command, task_option
from driftctl.cli.invocation import Invocation
from driftctl.record.snapshot import SnapshotOptions
from driftctl.runner.run import run
from driftctl.views.run import run_document, show_run_summary


@click.command(
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    examples=["driftctl run -- pytest -q", "driftctl run -- sh -c 'make && ./smoke.sh'"],
)
@task_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run_command(app: Invocation, task: str | None, command: tuple[str, ...]) -> None:
    """Run a command between two snapshots, and record whether it passed.

    Its input, output, signals and exit status pass through. If it is a check (a test or build runner, a command that
    prints a test runner's summary, or one from the goal's `Done when` or from checks.commands) and it passes, the
    step that it ran on becomes `green`.

    With --json, the command's stdout goes to stderr.
    """
    options = SnapshotOptions(task=task or None)
    result = run(lambda: app.location, command, options, app.terminal, stdout=2 if app.json else 1)
    app.exit_status = result.process.exit_status
    show_run_summary(app.terminal, result)
    if app.json:
        app.terminal.json(run_document(result))

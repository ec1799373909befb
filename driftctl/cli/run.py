import click

from driftctl.cli.base import TEXT, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.record.snapshot import SnapshotOptions
from driftctl.runner import run as workflow
from driftctl.views.run import run_document, say_run


@click.command(
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    examples=["driftctl run -- pytest -q", "driftctl run -- sh -c 'make && ./smoke.sh'"],
)
@click.option("--task", type=TEXT, metavar="ID", help="The conversation that this work belongs to.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@with_invocation
def run(app: Invocation, task: str | None, command: tuple[str, ...]) -> None:
    """Run a command between two snapshots, and record whether it passed.

    Its input, output, signals and exit status pass through. If it is a check (a test or build runner, or a command
    from the goal's `Done when` or from checks.commands) and it passes, the step that it ran on becomes `green`.

    With --json, the command's stdout goes to stderr.
    """
    options = SnapshotOptions(task=task or None)
    ran = workflow.run(lambda: app.location, command, options, app.terminal, stdout=2 if app.json else 1)
    app.exit_status = ran.ending.exit_status
    say_run(app.terminal, ran)
    if app.json:
        app.terminal.json(run_document(ran))

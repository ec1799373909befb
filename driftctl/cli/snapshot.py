import click

from driftctl.cli.base import COUNT, DOLLARS, TEXT, TIME, Command, fail_on_option, task_option
from driftctl.cli.invocation import Invocation
from driftctl.model.prompts import Spend
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.storage.location import OpenMode
from driftctl.views.steps import show_snapshot, snapshot_document


@click.command(
    cls=Command,
    examples=["driftctl snapshot -m before-refactor", 'driftctl snapshot --request "Export invoices" --cost 0.04'],
)
@click.option("-m", "--label", type=TEXT, metavar="LABEL", help="Give the step a name that can be used as a STEP.")
@task_option
@click.option("--request", type=TEXT, help="Record what the agent has just been asked to do.")
@click.option("--actor", type=TEXT, metavar="NAME", help="Record who made the change.")
@click.option("--cost", type=DOLLARS, help="Record the dollars spent since the task's previous snapshot.")
@click.option("--tokens", type=COUNT, metavar="N", help="Record the tokens used since the task's previous snapshot.")
@click.option("--at", type=TIME, help="Give the step this time instead of the current time.")
@fail_on_option()
@click.option("-q", "--quiet", is_flag=True, help="Print only findings.")
def snapshot_command(
    app: Invocation,
    label: str | None,
    task: str | None,
    request: str | None,
    actor: str | None,
    cost: float | None,
    tokens: int | None,
    at: float | None,
    fail_on: str | None,
    quiet: bool,
) -> None:
    """Record the files as a step, and print new findings.

    It needs no setup. If nothing has changed it makes no step, but still records the label, request and cost.
    """
    options = SnapshotOptions(label, task or None, request, actor, Spend(cost, tokens), at, attempt=app.attempt)
    with app.project(OpenMode.CREATE) as project:
        result = take_snapshot(project, options, finish_analysis=fail_on is not None)
    app.fail_on(fail_on, result.findings)
    app.report(lambda: snapshot_document(result), lambda terminal: show_snapshot(terminal, result, quiet=quiet))

import click

from driftctl.cli.base import COUNT, DOLLARS, TEXT, TIME, Command, fail_on_option, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.model.steps import Spend
from driftctl.record import snapshot as record
from driftctl.storage.location import OpenMode
from driftctl.views.steps import show_snapshot, snapshot_document


@click.command(
    cls=Command,
    examples=["driftctl snapshot -m before-refactor", 'driftctl snapshot --request "Export invoices" --cost 0.04'],
)
@click.option("-m", "--label", type=TEXT, metavar="LABEL", help="A name by which the step can be asked for.")
@click.option("--task", type=TEXT, metavar="ID", help="The conversation that this work belongs to.")
@click.option("--request", type=TEXT, help="What the agent has just been asked to do.")
@click.option("--actor", type=TEXT, metavar="NAME", help="Who made the change.")
@click.option("--cost", type=DOLLARS, help="Dollars spent since the task's previous snapshot.")
@click.option("--tokens", type=COUNT, metavar="N", help="Tokens spent since then.")
@click.option("--at", type=TIME, help="The time of the step, if it is not now.")
@fail_on_option()
@click.option("-q", "--quiet", is_flag=True, help="Print findings and nothing else.")
@with_invocation
def snapshot(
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

    It needs no set-up. With no change it makes no step, but still records the label, request and cost.
    """
    options = record.SnapshotOptions(label, task or None, request, actor, Spend(cost, tokens), at, attempt=app.attempt)
    with app.project(OpenMode.CREATE) as project:
        result = record.take_snapshot(project, options, finish_analysis=fail_on is not None)
    app.fail_on(fail_on, result.findings)
    app.report(lambda: snapshot_document(result), lambda terminal: show_snapshot(terminal, result, quiet=quiet))

import click

from driftctl.cli.base import STEP, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.views import restores, undoings
from driftctl.workflows import undo as workflow


@click.command(cls=Command, examples=["driftctl undo", "driftctl undo 7 --dry-run"])
@click.argument("step", type=STEP, default="last")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@with_invocation
def undo(it: Invocation, step: str, dry_run: bool) -> None:
    """Take back one step, and keep later work.

    STEP is `last` unless it is given, and may be a restore or an undo. Only the files that it changed are touched,
    under the names that they have now. If later work conflicts with it, nothing is changed.
    """
    with it.project(writes=True) as project:
        result = workflow.undo(project, [step], dry_run=dry_run)
    redo = restores.undo_command(result.restoration, it.location.store_option)
    undoings.warn_of_undoing(it.terminal, result)
    it.report(
        lambda: undoings.undoing_document(result, redo, dry_run=dry_run),
        lambda terminal: undoings.show_undoing(terminal, result, redo, dry_run=dry_run),
    )

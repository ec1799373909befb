import click

from driftctl.cli.base import STEP, Command, dry_run_option
from driftctl.cli.invocation import Invocation
from driftctl.history.branch_patch import branch_containing
from driftctl.history.undo import undo
from driftctl.storage.location import OpenMode
from driftctl.views import restore


@click.command(cls=Command, examples=["driftctl undo", "driftctl undo 7 --dry-run", "driftctl undo --detour 5"])
@click.argument("step", type=STEP, default="last")
@dry_run_option
@click.option("--detour", is_flag=True, help="Undo the whole off-goal branch that contains the step.")
def undo_command(app: Invocation, step: str, detour: bool, dry_run: bool) -> None:
    """Undo one step, and keep later work.

    STEP is `last` by default, and may be a restore or an undo. Only the files that it changed are touched,
    under the names that they have now. If later work conflicts with it, nothing is changed.
    """
    with app.project(OpenMode.WRITE) as project:
        steps = [str(number) for number in branch_containing(project, step)[1]] if detour else [step]
        result = undo(project, steps, dry_run=dry_run)
    redo = restore.undo_command(result.restoration, app.location.store_option)
    restore.warn_of_restoration(app.terminal, result.restoration)
    app.report(
        lambda: restore.undo_document(result, redo, dry_run=dry_run),
        lambda terminal: restore.show_undo(terminal, result, redo, dry_run=dry_run),
    )

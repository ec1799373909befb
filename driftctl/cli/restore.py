import click

from driftctl.cli.base import PATH, STEP, Command, dry_run_option
from driftctl.cli.invocation import Invocation
from driftctl.history.function_selector import parse_selector
from driftctl.history.restore import restore
from driftctl.history.restore_function import restore_function
from driftctl.storage.location import OpenMode
from driftctl.views import restore as views
from driftctl.views.restore_function import function_restoration_document, show_function_restoration


@click.command(
    cls=Command,
    examples=[
        "driftctl restore --step 3 src/rates.py",
        "driftctl restore --step 3 --function Cart.total",
        "driftctl restore --step last~2 --delete --dry-run",
    ],
)
@click.option("--step", type=STEP, required=True, help="Restore from this step.")
@click.argument("paths", metavar="[PATH]...", type=PATH, nargs=-1)
@click.option("--function", metavar="NAME", help="Restore only this function, into the current file.")
@click.option("--delete", is_flag=True, help="Also remove the files added since. They are backed up first.")
@dry_run_option
def restore_command(
    app: Invocation, step: str, paths: list[str], function: str | None, delete: bool, dry_run: bool
) -> None:
    """Restore files or a function from a step.

    A snapshot is taken first, so a restore can be undone. With no PATH, the whole project is restored. A file that is
    not in the store is never overwritten or removed.

    NAME is `total` or `Cart.total`. To pick one of several, add a PATH, or write NAME:LINE.
    """
    if function is not None:
        if delete or len(paths) > 1:
            raise click.UsageError("--function takes at most one PATH, and no --delete.")
        _restore_function(app, step, function, paths[0] if paths else None, dry_run)
        return
    with app.project(OpenMode.WRITE) as project:
        result = restore(project, step, app.paths(paths), delete=delete, dry_run=dry_run)
    undo = views.undo_command(result, app.location.store_option)
    app.exit_status = 3 if result.is_partial else 0
    views.warn_of_restoration(app.terminal, result)
    app.report(
        lambda: views.restoration_document(result, undo, dry_run=dry_run),
        lambda terminal: views.show_restoration(terminal, result, undo, dry_run=dry_run),
    )


def _restore_function(app: Invocation, step: str, name: str, path: str | None, dry_run: bool) -> None:
    with app.project(OpenMode.WRITE) as project:
        result = restore_function(project, step, parse_selector(name, path, app.location.path), dry_run=dry_run)
    undo = views.undo_command(result.restoration, app.location.store_option)
    views.warn_of_restoration(app.terminal, result.restoration)
    app.report(
        lambda: function_restoration_document(result, undo, dry_run=dry_run),
        lambda terminal: show_function_restoration(terminal, result, undo, dry_run=dry_run),
    )

import click

from driftctl.cli.base import PATH, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.project import log as steps
from driftctl.views.steps import log_document, show_log


@click.command(cls=Command, examples=["driftctl log -n 10", "driftctl log src/rates.py"])
@click.argument("path", type=PATH, required=False)
@click.option("-n", "--max", "limit", type=click.IntRange(1), metavar="N", help="Only the latest N steps.")
@with_invocation
def log(app: Invocation, path: str | None, limit: int | None) -> None:
    """List the steps, oldest first.

    With a PATH, only those that changed it. A file is followed through renames.
    """
    with app.project() as project:
        found = steps.log(project, None if path is None else app.location.path(path), limit)
    app.report(lambda: log_document(found), lambda terminal: show_log(terminal, found, whole=path is None))

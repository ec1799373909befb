import click

from driftctl.cli.base import PATH, Command
from driftctl.cli.invocation import Invocation
from driftctl.project.log import log
from driftctl.views.log import log_document, show_log


@click.command(cls=Command, examples=["driftctl log -n 10", "driftctl log src/rates.py"])
@click.argument("path", type=PATH, required=False)
@click.option("-n", "--max", "limit", type=click.IntRange(1), metavar="N", help="Show only the latest N steps.")
def log_command(app: Invocation, path: str | None, limit: int | None) -> None:
    """List the steps under their prompts, oldest first.

    With a PATH, list only the steps that changed it. A file is followed through renames.
    """
    with app.project(complete=False) as project:
        steps = log(project, None if path is None else app.location.path(path), limit, brief=not app.json)
    app.report(lambda: log_document(steps), lambda terminal: show_log(terminal, steps, is_unfiltered=path is None))

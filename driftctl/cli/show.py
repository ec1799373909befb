import click

from driftctl.cli.base import PATH, STEP, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.views.restores import shown_document
from driftctl.workflows import restore


@click.command(cls=Command, examples=["driftctl show --step 3 src/rates.py > old_rates.py"])
@click.option("--step", type=STEP, required=True, help="The step to read from.")
@click.argument("path", type=PATH)
@with_invocation
def show(it: Invocation, step: str, path: str) -> None:
    """Print a file's exact bytes at a step."""
    with it.project() as project:
        shown = restore.show(project, step, it.location.path(path))
    if shown.stale:
        it.terminal.warn(
            f"{shown.path} is stale: step {shown.step} skipped it ({shown.stale}), and holds an older version."
        )
    it.report(lambda: shown_document(shown), lambda terminal: terminal.raw(shown.content))

import click

from driftctl.cli.base import PATH, STEP, Command
from driftctl.cli.invocation import Invocation
from driftctl.history.function_selector import parse_selector
from driftctl.history.show import show_file, show_function
from driftctl.views import json
from driftctl.views.restore import file_document


@click.command(
    cls=Command,
    examples=["driftctl show --step 3 src/rates.py > old_rates.py", "driftctl show --step 3 --function Cart.total"],
)
@click.option("--step", type=STEP, required=True, help="Read from this step.")
@click.option("--function", metavar="NAME", help="Print only this function, with its decorators and comment.")
@click.argument("path", type=PATH, required=False)
def show_command(app: Invocation, step: str, function: str | None, path: str | None) -> None:
    """Print a file's or a function's exact bytes at a step.

    NAME is `total` or `Cart.total`. To pick one of several, add a PATH, or write NAME:LINE.
    """
    if function is None and path is None:
        raise click.UsageError("Name a PATH, or a function with --function.")
    with app.project() as project:
        if function is None:
            file, location = show_file(project, step, app.location.path(path or "")), None
        else:
            file, location = show_function(project, step, parse_selector(function, path, app.location.path))
    if file.stale:
        app.terminal.warn(f"{file.path} is stale: step {file.step} skipped it ({file.stale}), so this copy is older.")
    app.report(
        lambda: file_document(file) | {"function": json.function(location)},
        lambda terminal: terminal.raw(file.content),
    )

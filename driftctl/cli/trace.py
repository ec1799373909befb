import click

from driftctl.cli.base import PATH, Command
from driftctl.cli.invocation import Invocation
from driftctl.history.function_selector import parse_selector
from driftctl.history.trace import trace
from driftctl.views.trace import function_history_document, show_function_history


@click.command(cls=Command, examples=["driftctl trace parse_rate", "driftctl trace Cart.total src/cart.py"])
@click.argument("name")
@click.argument("path", type=PATH, required=False)
def trace_command(app: Invocation, name: str, path: str | None) -> None:
    """Show the history of one function.

    It lists each edit, rename, move, removal and return. NAME is any name that it has had, such as `total` or
    `Cart.total`. To pick one of several, add a PATH, or write PATH:NAME or NAME:LINE.
    """
    with app.project() as project:
        result = trace(project, parse_selector(name, path, app.location.path))
    app.report(
        lambda: function_history_document(result),
        lambda terminal: show_function_history(terminal, result, app.location.store_option),
    )

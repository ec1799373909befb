import click

from driftctl.cli.base import PATH, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.history import trace as workflow
from driftctl.history.function_selector import parse_selector
from driftctl.views.trace import life_document, show_life


@click.command(cls=Command, examples=["driftctl trace parse_rate", "driftctl trace Cart.total src/cart.py"])
@click.argument("name")
@click.argument("path", type=PATH, required=False)
@with_invocation
def trace(app: Invocation, name: str, path: str | None) -> None:
    """Follow one function through its life.

    Lists its edits, renames, moves, removal and return. NAME is any name that it has had, such as `total` or
    `Cart.total`. To pick one of several, add a PATH, or write PATH:NAME or NAME:LINE.
    """
    with app.project() as project:
        life = workflow.trace(project, parse_selector(name, path, app.location.path))
    app.report(lambda: life_document(life), lambda terminal: show_life(terminal, life, app.location.store_option))

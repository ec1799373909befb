import click

from driftctl.cli.base import Command
from driftctl.cli.invocation import Invocation
from driftctl.guard.brief import build_brief
from driftctl.views.brief import brief_document, show_brief


@click.command(cls=Command, examples=["driftctl brief"])
def brief_command(app: Invocation) -> None:
    """Print a summary for a model that is taking over the work.

    It gives the goal, what past sessions did, what is lost and how to get it back, what was flagged lately, and what
    to do next. It is under 8,000 bytes, and the same history always gives the same text.
    """
    with app.project() as project:
        result = build_brief(project)
    app.report(lambda: brief_document(result), lambda terminal: show_brief(terminal, result))

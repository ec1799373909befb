import click

from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.guard import brief as workflow
from driftctl.views.brief import brief_document, show_brief


@click.command(cls=Command, examples=["driftctl brief"])
@with_invocation
def brief(app: Invocation) -> None:
    """Print a handover for a model that is about to take up the work.

    It gives the goal, what past sessions did, what is lost and how to get it back, what was flagged lately, and what
    to do next. It is under 8,000 bytes, and the same for the same history.
    """
    with app.project() as project:
        result = workflow.brief(project)
    app.report(lambda: brief_document(result), lambda terminal: show_brief(terminal, result))

import click

from driftctl.cli.base import TEXT, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.storage import approvals
from driftctl.views.proxy import held_document, outcome_text


@click.command(cls=Command, examples=["driftctl approve 3fa9c1"])
@click.argument("held", type=TEXT, metavar="ID")
@with_invocation
def approve(app: Invocation, held: str) -> None:
    """Let a call that the proxy holds go on."""
    give(app, held, approvals.Answer.APPROVED)


def give(app: Invocation, held: str, answer: approvals.Answer) -> None:
    call = approvals.answer(app.location, held, answer)
    app.report(lambda: held_document(call, answer), lambda terminal: terminal.line(outcome_text(call, answer)))

"""The `approve` and `deny` commands."""

import click

from driftctl.cli.base import TEXT, Command
from driftctl.cli.invocation import Invocation
from driftctl.storage import approvals
from driftctl.views.proxy import held_document, outcome_text


@click.command(cls=Command, examples=["driftctl approve 3fa9c1"])
@click.argument("call_id", type=TEXT, metavar="ID")
def approve_command(app: Invocation, call_id: str) -> None:
    """Approve a call that the proxy is holding."""
    _answer(app, call_id, approvals.Answer.APPROVED)


@click.command(cls=Command, examples=["driftctl deny 3fa9c1"])
@click.argument("call_id", type=TEXT, metavar="ID")
def deny_command(app: Invocation, call_id: str) -> None:
    """Deny a call that the proxy is holding.

    The client gets status 429, and is told not to retry. If the call was held for a loop, later calls go through.
    """
    _answer(app, call_id, approvals.Answer.DENIED)


def _answer(app: Invocation, call_id: str, answer: approvals.Answer) -> None:
    call = approvals.answer(app.location, call_id, answer)
    app.report_line(held_document(call, answer), outcome_text(call, answer))

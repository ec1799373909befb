import click

from driftctl.cli.approve import give
from driftctl.cli.base import TEXT, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.storage.approvals import Answer


@click.command(cls=Command, examples=["driftctl deny 3fa9c1"])
@click.argument("held", type=TEXT, metavar="ID")
@with_invocation
def deny(app: Invocation, held: str) -> None:
    """Stop a call that the proxy holds.

    The client gets status 429, and is told not to retry. After a loop, its later calls go through.
    """
    give(app, held, Answer.DENIED)

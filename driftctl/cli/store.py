import click

from driftctl.cli.base import Group, with_invocation
from driftctl.cli.invocation import Invocation


@click.group(cls=Group, examples=["driftctl store path"])
def store() -> None:
    """Find the project's store."""


@store.command(examples=['git -C "$(driftctl store path)/shadow.git" log -p'])
@with_invocation
def path(it: Invocation) -> None:
    """Print the store's folder."""
    folder = it.location.store
    it.report(lambda: {"path": str(folder)}, lambda terminal: terminal.raw(bytes(folder) + b"\n"))

import click

from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.views.status import show_status, status_document
from driftctl.workflows import status as workflow


@click.command(cls=Command, examples=["driftctl status"])
@with_invocation
def status(it: Invocation) -> None:
    """Say what is recorded, and whether anything is degraded."""
    if it.location.has_store:
        with it.project() as project:
            result = workflow.status(project)
    else:
        result = workflow.Status(it.location.root, it.location.store)
    it.report(lambda: status_document(result), lambda terminal: show_status(terminal, result))

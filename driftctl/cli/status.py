import click

from driftctl.agents.install.installer import installed
from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.daemon import control
from driftctl.maintenance import status as workflow
from driftctl.views.status import show_status, status_document


@click.command(cls=Command, examples=["driftctl status"])
@with_invocation
def status(app: Invocation) -> None:
    """Say what is recorded, how the guard stands, and whether anything is degraded."""
    result = workflow.status(app.location, app.configuration.settings, app.terminal)
    hooks, daemon = installed(app.location), control.status(app.location)
    app.report(
        lambda: status_document(result, hooks, daemon), lambda terminal: show_status(terminal, result, hooks, daemon)
    )

import click

from driftctl.agents.install.hook_status import installed_hooks
from driftctl.cli.base import Command
from driftctl.cli.invocation import Invocation
from driftctl.daemon import control
from driftctl.maintenance.status import status
from driftctl.views.status import show_status, status_document


@click.command(cls=Command, examples=["driftctl status"])
def status_command(app: Invocation) -> None:
    """Show what is recorded, the state of the guard, and any problems."""
    result = status(app.location, app.configuration.settings, app.terminal)
    hooks = [it for it in installed_hooks(app.location.root) if not it.skipped]
    daemon = control.status(app.location)
    app.report(
        lambda: status_document(result, hooks, daemon), lambda terminal: show_status(terminal, result, hooks, daemon)
    )

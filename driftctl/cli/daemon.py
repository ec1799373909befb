import click

from driftctl.cli.base import Group
from driftctl.cli.invocation import Invocation
from driftctl.daemon import control
from driftctl.model.daemon_status import DaemonStatus
from driftctl.storage.location import OpenMode
from driftctl.views.status import daemon_document, daemon_text


@click.group(cls=Group, examples=["driftctl daemon start", "driftctl daemon status"])
def daemon(app: Invocation) -> None:
    """Manage the daemon, which speeds up snapshots by watching for changed files.

    `snapshot`, agent hooks and read commands such as `prompts` use the daemon when it runs, and give the same results
    when it does not. Agent hooks and `watch` start it. It exits when it is idle, when the project is gone, and when
    driftctl is upgraded.
    """


@daemon.command(examples=["driftctl daemon start"])
@click.option("--foreground", is_flag=True, help="Run in the foreground, for use under a service manager.")
def start(app: Invocation, foreground: bool) -> None:
    """Start the daemon, and wait until it is ready and every step is analyzed."""
    control.require_allowed()
    if foreground:
        from driftctl.cli.root import run
        from driftctl.daemon.server import serve

        serve(app.location, app.configuration.settings, run)
        return
    from driftctl.drift.analyzer import catch_up

    with app.project(OpenMode.CREATE) as project:
        catch_up(project)
    _report(app, control.start(app.location))


@daemon.command(examples=["driftctl daemon stop"])
def stop(app: Invocation) -> None:
    """Stop the daemon. Nothing is lost."""
    pid = control.stop(app.location)
    text = f"Stopped the daemon, process {pid}." if pid else "The daemon was not running."
    app.report_line({**daemon_document(DaemonStatus()), "stopped": pid}, text)


@daemon.command(examples=["driftctl daemon status --json"])
def status(app: Invocation) -> None:
    """Show whether the daemon is running, and whether it can watch the files."""
    _report(app, control.status(app.location))


def _report(app: Invocation, state: DaemonStatus) -> None:
    app.report_line(daemon_document(state), f"The daemon is {daemon_text(state)}.")

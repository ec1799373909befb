import click

from driftctl.cli.base import Command, port_option
from driftctl.cli.invocation import Invocation
from driftctl.system.extras import require


@click.command(cls=Command, examples=["driftctl dashboard", "driftctl dashboard --port 0 --no-open"])
@port_option(7438)
@click.option("--no-open", is_flag=True, help="Print the link without opening a browser.")
def dashboard_command(app: Invocation, port: int, no_open: bool) -> None:
    """Monitor all projects in a browser, and approve or deny held calls.

    It listens on this machine only, and prints a link that signs one browser in. Run it again for another link.
    """
    require("serve", "aiohttp", "The dashboard")
    from driftctl.dashboard.project_summary import initial_store
    from driftctl.dashboard.server import run

    run(app.terminal, port, initial_store(app.repo, app.store), opens_browser=not no_open, as_json=app.json)

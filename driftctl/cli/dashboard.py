import click

from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.system.extras import require


@click.command(cls=Command, examples=["driftctl dashboard", "driftctl dashboard --port 0 --no-open"])
@click.option(
    "--port", type=click.IntRange(0, 65535), default=7438, metavar="N", help="By default 7438. 0 is any free one."
)
@click.option("--no-open", is_flag=True, help="Only print the link, and open no browser.")
@with_invocation
def dashboard(app: Invocation, port: int, no_open: bool) -> None:
    """Follow every project live in a browser, and answer held calls.

    It listens on this machine only, and prints a link that signs one browser in. Run it again for another link.
    """
    require("serve", "aiohttp", "The dashboard")
    from driftctl.dashboard.project_summary import first_shown
    from driftctl.dashboard.server import run

    run(app.terminal, port, first_shown(app.repo, app.store), opens_browser=not no_open, as_json=app.json)

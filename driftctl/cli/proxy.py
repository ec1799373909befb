from pathlib import Path

import click

from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.config.files import load_config
from driftctl.system.errors import DamagedManifest
from driftctl.system.extras import require


@click.command(
    cls=Command,
    examples=[
        "driftctl proxy --upstream https://api.anthropic.com",
        "driftctl proxy --upstream https://api.openai.com --port 0 --brief",
    ],
)
@click.option("--upstream", metavar="URL", help="Where to forward to, in place of the proxy.upstream settings.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8417, metavar="N", help="8417 by default; 0 is any free port."
)
@click.option("--brief", is_flag=True, help="Add the brief to each request's instructions.")
@with_invocation
def proxy(app: Invocation, upstream: str | None, port: int, brief: bool) -> None:
    """Stand between an agent and its model, to give an agent with no hooks snapshots, costs and the guard.

    Make the address that it prints the client's base URL. It reads Anthropic Messages, OpenAI Chat and OpenAI
    Responses, forwards everything unaltered, and stores no key. With --json it prints one object on each line.
    """
    require("serve", "aiohttp", "The proxy")
    from driftctl.proxy.server import run

    try:
        location, settings = app.location, app.configuration.settings
    except (DamagedManifest, PermissionError) as error:
        app.terminal.warn(f"{error}\nThe proxy only forwards, until it is started with a store that it can read.")
        location, settings = None, load_config(app.repo or Path.cwd(), app.terminal).settings
    run(location, settings, app.terminal, upstream=upstream, port=port, wants_brief=brief, as_json=app.json)

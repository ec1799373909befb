from pathlib import Path

import click

from driftctl.cli.base import Command, port_option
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
@click.option("--upstream", metavar="URL", help="Forward to this URL, overriding the proxy.upstream settings.")
@port_option(8417)
@click.option("--brief", is_flag=True, help="Add the brief to each request's instructions.")
def proxy_command(app: Invocation, upstream: str | None, port: int, brief: bool) -> None:
    """Proxy an agent's model requests, to get snapshots, costs and the guard without hooks.

    Set the client's base URL to the address that it prints. It reads Anthropic Messages, OpenAI Chat and OpenAI
    Responses, forwards everything unaltered, and stores no API key. With --json it prints one object on each line.
    """
    require("serve", "aiohttp", "The proxy")
    from driftctl.proxy.server import run

    try:
        location, settings = app.location, app.configuration.settings
    except (DamagedManifest, PermissionError) as error:
        app.terminal.warn(f"{error}\nThe proxy will only forward requests until it is restarted with a readable store.")
        location, settings = None, load_config(app.repo or Path.cwd(), app.terminal).settings
    run(location, settings, app.terminal, upstream=upstream, port=port, wants_brief=brief, as_json=app.json)

import click

from driftctl.cli.base import Command
from driftctl.cli.invocation import Invocation
from driftctl.model.clients import CLIENTS


@click.command("agent-event", cls=Command, examples=["driftctl agent-event claude-code < payload.json"])
@click.argument("words", metavar="|".join(CLIENTS), nargs=-1)
def agent_event_command(app: Invocation, words: list[str]) -> None:
    """Handle one agent hook event.

    `hooks install --agent` makes the client call this. It reads a payload on stdin, and prints one JSON object or
    nothing. It always exits with 0, so that an error never blocks the agent. `status` lists such errors.
    """
    # `main` answers hooks before click is imported. This command supplies their help text and man page.

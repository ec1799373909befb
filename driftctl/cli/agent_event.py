import click

from driftctl.cli.base import Command
from driftctl.model.clients import CLIENTS


@click.command("agent-event", cls=Command, examples=["driftctl agent-event claude-code < payload.json"])
@click.argument("words", metavar="|".join(CLIENTS), nargs=-1)
def agent_event(words: list[str]) -> None:
    """Answer one of an agent's hooks.

    `hooks install --agent` makes the client call this. It reads a payload on stdin, and prints one JSON object or
    nothing. It always exits with 0: an error lets the agent go on, and shows in `status`.
    """
    # `main` answers hooks before click is imported. This command supplies their help text and man page.

import sys
from contextlib import suppress

import click

from driftctl.agents.hook import LONGEST_PAYLOAD, respond
from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation


class _Hook(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A usage error ends with status 2, which clients take as an order to block the tool."""
        if set(args) & set(ctx.help_option_names) or ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        ctx.params["words"] = args
        return []


@click.command("agent-event", cls=_Hook, examples=["driftctl agent-event claude-code < payload.json"])
@click.argument("words", metavar="claude-code|codex|gemini|pi", nargs=-1)
@with_invocation
def agent_event(app: Invocation, words: list[str]) -> None:
    """Answer one of an agent's hooks.

    `hooks install --agent` makes the client call this. It reads a payload on stdin, and prints one JSON object or
    nothing. It always exits with 0: a fault lets the agent go on, and shows in `status`.
    """
    earlier = [f"{name}={folder}" for name, folder in (("--repo", app.repo), ("--store", app.store)) if folder]
    with suppress(OSError, AttributeError):  # A stream may be closed.
        app.terminal.raw(respond([*earlier, *words], sys.stdin.buffer.read(LONGEST_PAYLOAD + 1)).output)

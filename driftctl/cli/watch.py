import signal
from contextlib import closing, suppress

import click

from driftctl.cli.base import TEXT, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.daemon import control
from driftctl.record import watch as vigil
from driftctl.record.snapshot import SnapshotOptions
from driftctl.views.steps import show_update


@click.command(cls=Command, examples=["driftctl watch", "driftctl watch --actor cursor --json"])
@click.option("--task", type=TEXT, metavar="ID", help="The conversation that this work belongs to.")
@click.option("--actor", type=TEXT, metavar="NAME", help="Who makes the changes.")
@click.option("-q", "--quiet", is_flag=True, help="Print findings and nothing else.")
@with_invocation
def watch(app: Invocation, task: str | None, actor: str | None, quiet: bool) -> None:
    """Take a snapshot whenever the files go quiet, and print findings as they come.

    It works with any editor or agent, and runs until it is interrupted. With --json it prints one object on each line.
    """

    def on_ready() -> None:
        control.start_in_background(app.location)
        if not quiet:
            app.terminal.say(f"Watching {app.location.root}. Ctrl-C stops.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    updates = vigil.watch(app.location, SnapshotOptions(task=task or None, actor=actor), app.terminal, on_ready)
    with suppress(KeyboardInterrupt), closing(updates):
        for update in updates:
            show_update(app.terminal, update, as_json=app.json, quiet=quiet)

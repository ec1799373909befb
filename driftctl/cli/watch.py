import signal
from contextlib import closing, suppress

import click

from driftctl.cli.base import TEXT, Command, task_option
from driftctl.cli.invocation import Invocation
from driftctl.daemon import control
from driftctl.record.snapshot import SnapshotOptions
from driftctl.record.watch import watch
from driftctl.views.steps import show_update


@click.command(cls=Command, examples=["driftctl watch", "driftctl watch --actor cursor --json"])
@task_option
@click.option("--actor", type=TEXT, metavar="NAME", help="Record who makes the changes.")
@click.option("-q", "--quiet", is_flag=True, help="Print only findings.")
def watch_command(app: Invocation, task: str | None, actor: str | None, quiet: bool) -> None:
    """Take a snapshot whenever the files stop changing, and print new findings.

    It works with any editor or agent, and runs until it is interrupted. With --json it prints one object on each line.
    """

    def on_ready() -> None:
        control.start_in_background(app.location)
        if not quiet:
            app.terminal.say(f"Watching {app.location.root}. Ctrl-C stops.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    updates = watch(app.location, SnapshotOptions(task=task or None, actor=actor), app.terminal, on_ready)
    with suppress(KeyboardInterrupt), closing(updates):
        for update in updates:
            show_update(app.terminal, update, as_json=app.json, quiet=quiet)

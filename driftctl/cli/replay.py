import click

from driftctl.cli.base import COUNT, Command
from driftctl.cli.invocation import Invocation
from driftctl.record.replay import replay
from driftctl.views.replay import replay_document, show_replay


@click.command(cls=Command, examples=["driftctl replay", "driftctl replay v2.0..main --max 0 --store ../history"])
@click.argument("revisions", metavar="[RANGE]", default="HEAD")
@click.option("--max", "limit", type=COUNT, default=200, metavar="N", help="Replay only the latest N commits.")
def replay_command(app: Invocation, revisions: str, limit: int) -> None:
    """Turn git history into steps, and look for drift in it.

    Each first-parent commit becomes a step, and the oldest is the baseline. --max is 200 by default, and 0 means all.
    The steps go into a separate store, which the next replay replaces, so live steps are never touched. It also works
    on a bare repository.
    """
    result = replay(app.location, revisions, limit, app.configuration.settings, app.terminal)
    app.report(lambda: replay_document(result), lambda terminal: show_replay(terminal, result))

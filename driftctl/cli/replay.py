import click

from driftctl.cli.base import COUNT, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.record import replay as workflow
from driftctl.views.replay import replay_document, show_replay


@click.command(cls=Command, examples=["driftctl replay", "driftctl replay v2.0..main --max 0 --store ../history"])
@click.argument("revisions", metavar="[RANGE]", default="HEAD")
@click.option(
    "--max", "limit", type=COUNT, default=200, metavar="N", help="The latest N commits: 200 by default, 0 for all."
)
@with_invocation
def replay(app: Invocation, revisions: str, limit: int) -> None:
    """Turn git history into steps, and look for drift in it.

    Each first-parent commit becomes a step, the oldest being the baseline. They go into a store of their own, which the
    next replay replaces, so live steps are never touched. A bare repository will do.
    """
    result = workflow.replay(app.location, revisions, limit, app.configuration.settings, app.terminal)
    app.report(lambda: replay_document(result), lambda terminal: show_replay(terminal, result))

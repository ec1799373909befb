import os
from functools import partial

import click

from driftctl.cli.base import PATH, STEP, Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.runner import bisect as workflow
from driftctl.views.bisect import bisection_document, say_try, show_bisection


class _WithManyLinks(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """One --link may take several folders, which click cannot express."""
        end = args.index("--") if "--" in args else 0
        words: list[str] = []
        for word in args[:end]:
            words += ["--link", word] if words[-2:-1] == ["--link"] and os.path.isdir(word) else [word]
        return super().parse_args(ctx, [*words, *args[end:]])


@click.command(
    cls=_WithManyLinks,
    context_settings={"allow_interspersed_args": False},
    examples=["driftctl bisect -- pytest -q tests/test_rates.py", "driftctl bisect --link node_modules -- npm test"],
)
@click.option(
    "--link", "links", type=PATH, metavar="DIR", multiple=True, help="Share this with every try, as it is now."
)
@click.option("--good", type=STEP, help="A step that passes. By default, the last on which this command did.")
@click.option("--bad", type=STEP, help="A step that fails. By default, the files as they are now.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@with_invocation
def bisect(
    app: Invocation, links: tuple[str, ...], good: str | None, bad: str | None, command: tuple[str, ...]
) -> None:
    """Find the first step at which a command fails.

    Each try runs on a fresh copy of a step in a temporary folder, so the project is left as it is. Exit status 0 is
    good, 125 skips the step, and any other is bad.
    """
    with app.project() as project:
        result = workflow.bisect(project, command, links, good, bad, partial(say_try, app.terminal))
    app.report(lambda: bisection_document(result), lambda terminal: show_bisection(terminal, result))

import os
from functools import partial

import click

from driftctl.cli.base import PATH, STEP, Command
from driftctl.cli.invocation import Invocation
from driftctl.runner.bisect import bisect
from driftctl.views.bisect import bisection_document, show_attempt, show_bisection


class _BisectCommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let one --link take several folders, which click cannot express."""
        end = args.index("--") if "--" in args else 0
        words: list[str] = []
        for word in args[:end]:
            words += ["--link", word] if words[-2:-1] == ["--link"] and os.path.isdir(word) else [word]
        return super().parse_args(ctx, [*words, *args[end:]])


@click.command(
    cls=_BisectCommand,
    context_settings={"allow_interspersed_args": False},
    examples=["driftctl bisect -- pytest -q tests/test_rates.py", "driftctl bisect --link node_modules -- npm test"],
)
@click.option("--link", "links", type=PATH, metavar="DIR", multiple=True, help="Link this folder into every copy.")
@click.option("--good", type=STEP, help="Start at this passing step, not the last one where the command passed.")
@click.option("--bad", type=STEP, help="End at this failing step, not at the current files.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def bisect_command(
    app: Invocation, links: tuple[str, ...], good: str | None, bad: str | None, command: tuple[str, ...]
) -> None:
    """Find the first step at which a command fails.

    Each step is tested in a fresh temporary copy, so the project is left as it is. A linked folder is shared in its
    current state. Exit status 0 is good, 125 skips the step, and any other is bad.
    """
    with app.project() as project:
        result = bisect(project, command, links, good, bad, partial(show_attempt, app.terminal))
    app.report(lambda: bisection_document(result), lambda terminal: show_bisection(terminal, result))

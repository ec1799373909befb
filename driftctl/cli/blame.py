import re

import click

from driftctl.cli.base import PATH, Command
from driftctl.cli.invocation import Invocation
from driftctl.history.blame import blame
from driftctl.views.blame import blame_document, show_blame


def _line_range(_context: click.Context, _option: click.Parameter, value: str | None) -> tuple[int, int | None]:
    if value is None:
        return 1, None
    if not (found := re.fullmatch(r"(\d{0,15})(?:,(\+?\d{1,15})?)?", value.strip())) or not any(found.groups()):
        raise click.BadParameter(f"{value!r} is not a range of lines such as 10,20 or 10,+5.")
    first, last = int(found[1] or 1), found[2]
    return first, None if last is None else int(last) + (first - 1 if last.startswith("+") else 0)


@click.command(cls=Command, examples=["driftctl blame src/rates.py", "driftctl blame src/rates.py -L 40,60"])
@click.argument("path", type=PATH)
@click.option(
    "-L",
    "lines",
    metavar="FROM,TO",
    callback=_line_range,
    help="Show only these lines. Either end may be left out, and TO may be +N for N lines.",
)
def blame_command(app: Invocation, path: str, lines: tuple[int, int | None]) -> None:
    """Show the step and prompt that wrote each line of a file.

    A line keeps its step when it is moved, reformatted or restored, and when its file is renamed. Lines that are
    older than the baseline have the baseline's step and no prompt.
    """
    with app.project() as project:
        result = blame(project, app.location.path(path), *lines)
    app.report(lambda: blame_document(result), lambda terminal: show_blame(terminal, result))

import click

from driftctl.cli.base import COUNT, Command, with_invocation
from driftctl.cli.invocation import Invocation


@click.command(cls=Command, examples=["driftctl report", "driftctl report --session 2 -o ~/session-2.html"])
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    metavar="FILE",
    help="Where to write it, or - for stdout. By default, report.html in the store.",
)
@click.option("--all", "everything", is_flag=True, help="Every step, under whichever goal it had.")
@click.option("--session", type=COUNT, metavar="N", help="Only this session.")
@with_invocation
def report(app: Invocation, output: str | None, everything: bool, session: int | None) -> None:
    """Write the tree, findings and diffs as one HTML file.

    The page loads nothing from the network. It holds your code, so only you may read the file.
    """
    from driftctl.report import data as reports
    from driftctl.report.page import render

    if output == "":
        raise click.UsageError("The name after -o is empty.")
    if output == "-" and app.json:
        raise click.UsageError("The page and the JSON cannot both go to stdout. Give -o a file.")
    with app.project() as project:
        page = render(reports.gather(project, session=session, everything=everything))
        if output == "-":
            app.terminal.raw(page)
            return
        path = reports.save(project, page, output)
    app.report(lambda: {"path": str(path), "bytes": len(page)}, lambda terminal: terminal.line(str(path)))

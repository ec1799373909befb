import click

from driftctl.cli.base import Command, prompt_option, session_option
from driftctl.cli.invocation import Invocation


@click.command(cls=Command, examples=["driftctl report", "driftctl report --session 2 -o ~/session-2.html"])
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    metavar="FILE",
    help="Write to this file, or to stdout with -. The default is report.html in the store.",
)
@click.option("--all", "everything", is_flag=True, help="Include the steps that had an earlier goal.")
@session_option
@prompt_option("Include only this prompt, with its steps and findings.")
def report_command(
    app: Invocation, output: str | None, everything: bool, session: int | None, prompt: str | None
) -> None:
    """Write the prompts, the tree, the findings and the diffs as one HTML file.

    The page loads nothing from the network. It contains your code, so the file is readable only by you.
    """
    from driftctl.history.prompt_changes import prompt_named
    from driftctl.report.data import build_report
    from driftctl.report.page import render
    from driftctl.report.save import save_report
    from driftctl.report.steps import StepFilter

    if output == "":
        raise click.UsageError("The name after -o is empty.")
    if output == "-" and app.json:
        raise click.UsageError("The page and the JSON cannot both go to stdout. Give -o a file.")
    with app.project() as project:
        number = None if prompt is None else prompt_named(project, prompt).number
        page = render(build_report(project, StepFilter(session, everything, number)))
        if output == "-":
            app.terminal.raw(page)
            return
        path = save_report(project, page, output)
    app.report_line({"path": str(path), "bytes": len(page)}, str(path))

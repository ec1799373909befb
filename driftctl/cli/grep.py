import click

from driftctl.cli.base import PATH, TEXT, Command
from driftctl.cli.invocation import Invocation
from driftctl.history.grep import compile_pattern, grep
from driftctl.storage.shadow.repository import skip_hash_checks
from driftctl.views.grep import grep_document, show_matches


@click.command(cls=Command, examples=["driftctl grep 'def parse_' --gone", "driftctl grep -F 'retry(' src tests"])
@click.argument("pattern", type=TEXT)
@click.argument("paths", type=PATH, nargs=-1, metavar="[PATH]...")
@click.option("--gone", is_flag=True, help="List only the lines that the last step no longer has.")
@click.option("-i", "--ignore-case", is_flag=True, help="Match upper and lower case alike.")
@click.option("-F", "--fixed-strings", "fixed", is_flag=True, help="Take PATTERN as plain text.")
def grep_command(app: Invocation, pattern: str, paths: list[str], gone: bool, ignore_case: bool, fixed: bool) -> None:
    """Search every stored version of the files.

    PATTERN is a Python regular expression. Each distinct line of a file is listed once, with the first and the last
    step that had it. Binary files are skipped.
    """
    compiled = compile_pattern(pattern, ignore_case=ignore_case, fixed=fixed)
    with app.project() as project:
        skip_hash_checks()
        matches = grep(project, compiled, app.paths(paths), gone=gone)
    if not matches and not app.json:
        app.terminal.say("No line that is gone matches." if gone else "No stored line matches.")
    app.report(
        lambda: grep_document(matches),
        lambda terminal: show_matches(terminal, matches, compiled, app.location.store_option),
    )

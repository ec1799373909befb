import click

from driftctl.cli.base import TEXT, Group
from driftctl.cli.invocation import Invocation
from driftctl.drift import goal_timeline
from driftctl.storage.location import OpenMode
from driftctl.views import json
from driftctl.views.goal import show_goal


@click.group(cls=Group, invoke_without_command=True, examples=["driftctl goal"])
def goal(app: Invocation) -> None:
    """Show the goal, and where it came from.

    The goal is the first of these that exists: `goal set`, GOAL.md or REQUIREMENTS.md, or a session's first request.
    """
    if not click.get_current_context().invoked_subcommand:
        _report(app)


@goal.command("set", examples=['driftctl goal set "Export invoices as CSV"'])
@click.argument("words", metavar="TEXT", type=TEXT, nargs=-1, required=True)
def set_(app: Invocation, words: list[str]) -> None:
    """Set a goal that overrides any goal file.

    TEXT may have all the parts of a goal file. It applies from the next step on.
    A first goal applies to earlier steps too.
    """
    with app.project(OpenMode.READ if app.location.has_store else OpenMode.CREATE) as project:
        goal_timeline.set_goal(project, " ".join(words))
    _report(app)


@goal.command(examples=["driftctl goal clear"])
def clear(app: Invocation) -> None:
    """Remove the goal that was set, and go back to the goal file."""
    if app.location.has_store:
        with app.project() as project:
            goal_timeline.set_goal(project, None)
    _report(app)


def _report(app: Invocation) -> None:
    if app.location.has_store:
        with app.project() as project:
            current = goal_timeline.GoalTimeline(project).current()
    else:
        current = goal_timeline.goal_on_disk(app.location, app.configuration.settings)
    app.report(lambda: json.goal(current), lambda terminal: show_goal(terminal, current))

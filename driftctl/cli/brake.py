"""The brake's commands, which are among those of `guard`."""

from collections.abc import Sequence
from pathlib import Path

import click

from driftctl.cli.base import PATH, TEXT, Command, F, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard import commands
from driftctl.guard.brake import calibration, run_status, target, text
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback, Measure
from driftctl.views import brake
from driftctl.views.json import Document

_NAME = "driftctl.brake"


def name_option(command: F) -> F:
    """It works before or after the command's name."""

    def remember(context: click.Context, _: click.Parameter, name: str | None) -> None:
        if name is not None:
            context.meta[_NAME] = name

    meaning = "The brake that Python code made with this name, in place of the project's."
    return click.option("--name", "brake", metavar="NAME", expose_value=False, callback=remember, help=meaning)(command)


def site_of(app: Invocation) -> tuple[BrakeTarget, Settings]:
    if (name := click.get_current_context().meta.get(_NAME)) is None:
        return BrakeTarget(app.location), app.configuration.settings
    if app.store:
        raise click.UsageError("A brake with a name has no store. Leave out --name or --store.")
    site = target.looked_up(name, app.terminal)
    return site, load_config(site.folder, app.terminal).settings


@click.command(
    cls=Command,
    examples=[
        "driftctl guard calibrate",
        "driftctl guard calibrate ~/.claude/projects/*/*.jsonl --confidence 0.9",
        "driftctl guard calibrate --clear --client codex",
    ],
)
@click.argument("files", type=PATH, metavar="[FILE]...", nargs=-1)
@click.option(
    "--alpha",
    type=float,
    default=0.05,
    metavar="A",
    show_default=True,
    help="The share of good runs that may be stopped.",
)
@click.option(
    "--confidence", type=float, metavar="C", help="How likely this one limit must be to keep the promise, such as 0.9."
)
@click.option(
    "--measure",
    type=click.Choice([it.value for it in Measure]),
    default="calls",
    show_default=True,
    help="What is counted.",
)
@click.option("--client", type=click.Choice(target.CLIENTS), help="Only this client's limit.")
@click.option("--clear", is_flag=True, help="Take the limits away, and learn none.")
@name_option
@with_invocation
def calibrate(
    app: Invocation,
    files: Sequence[str],
    alpha: float,
    confidence: float | None,
    measure: str,
    client: str | None,
    clear: bool,
) -> None:
    """Learn a limit on the length of a run from good runs.

    Each client learns from its own watched runs. A limit from FILEs, which are transcripts or runs files, applies to
    every client that has none of its own. With too few runs nothing changes, and it says how many more are needed.
    """
    site, settings = site_of(app)
    if (clear and files) or (client and site.name is not None):
        raise click.UsageError("--clear takes no FILE." if clear and files else "--name takes no --client.")
    if clear:
        gone, left = calibration.clear(site, settings, app.terminal, client)
        document = {"cleared": brake.limits_document(gone), "limits": brake.limits_document(left)}
        _report(app, document, text.cleared_lines(site, gone, left, commands.state(site, settings).brake.budget))
        return
    promise = calibration.CalibrationParams(alpha, confidence, Measure(measure))
    done = calibration.calibrate(site, settings, app.terminal, promise, list(map(Path, files)), client)
    state = commands.state(site, settings)
    lines = text.calibration_lines(site, done, state.brake.budget, acts=state.brakes)
    _report(app, brake.calibration_document(done, state.brake.budget), lines)


@click.command(
    cls=Command, examples=["driftctl guard feedback last --mistaken", "driftctl guard feedback 41 --exclude"]
)
@click.argument("run", type=TEXT, metavar="last|ID")
@click.option("--mistaken", is_flag=True, help="The run was stopped, but it was a good, long one.")
@click.option("--exclude", is_flag=True, help="Leave the run out of calibration.")
@click.option("--clear", is_flag=True, help="Take back what was said of it.")
@name_option
@with_invocation
def feedback(app: Invocation, run: str, mistaken: bool, exclude: bool, clear: bool) -> None:
    """Say what a run was worth, for the next calibration.

    A run that the limit has stopped counts as longer than any other, until it is excluded. With --mistaken, `last` is
    the last that was stopped. `driftctl guard` lists the latest stops with their IDs.
    """
    if mistaken + exclude + clear != 1:
        raise click.UsageError("Give one of --mistaken, --exclude and --clear.")
    said = Feedback.MISTAKEN if mistaken else Feedback.EXCLUDED if exclude else None
    marked = run_status.give_feedback(*site_of(app), run, said)
    _report(app, {"run": brake.run_document(marked)}, [text.feedback_line(marked)])


@click.command(cls=Command, examples=["driftctl guard statusline"])
@name_option
@with_invocation
def statusline(app: Invocation) -> None:
    """Print the latest run against its limit, in one line.

    As Claude Code's `statusLine` command, it reads the session from the JSON on stdin. It never fails.
    """
    from driftctl.agents.status_line import status_line

    glance = status_line(app.repo, app.store, click.get_current_context().meta.get(_NAME))
    _report(app, glance._asdict(), [glance.text])


def _report(app: Invocation, document: Document, lines: Sequence[str]) -> None:
    app.report(lambda: document, lambda terminal: brake.show_lines(terminal, lines))

"""The `guard` subcommands that manage the brake."""

from collections.abc import Sequence
from pathlib import Path

import click

from driftctl.cli.base import PATH, TEXT, Command, remember_option
from driftctl.cli.invocation import Invocation
from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard import commands
from driftctl.guard.brake import calibration, run_status, target, text
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback, Measure
from driftctl.views import brake
from driftctl.views.json import Document

_MEASURES = click.Choice([measure.value for measure in Measure])
_NAME_HELP = "Use the Python brake that has this name, not the project's brake."
name_option = click.option(
    "--name", "brake_name", metavar="NAME", expose_value=False, callback=remember_option, help=_NAME_HELP
)


def selected_brake(app: Invocation) -> tuple[BrakeTarget, Settings]:
    if app.brake_name is None:
        return BrakeTarget(app.location), app.configuration.settings
    if app.store:
        raise click.UsageError("A named brake has no store. Leave out --name or --store.")
    named = target.find_named_target(app.brake_name, app.terminal)
    return named, load_config(named.store_dir, app.terminal).settings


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
    "--alpha", type=float, default=0.05, metavar="A", show_default=True, help="Stop at most this share of good runs."
)
@click.option("--confidence", type=float, metavar="C", help="Require --alpha to hold with this probability, e.g. 0.9.")
@click.option("--measure", type=_MEASURES, default="calls", show_default=True, help="Measure a run in this unit.")
@click.option("--client", type=click.Choice(target.CLIENTS), help="Change only this client's limit.")
@click.option("--clear", is_flag=True, help="Remove the learned limits instead.")
@name_option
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

    Each client learns from its own recorded runs. A limit from FILEs, which are transcripts or runs files, applies to
    every client that has none of its own. With too few runs nothing changes, and it says how many more are needed.
    """
    site, settings = selected_brake(app)
    if clear and files:
        raise click.UsageError("--clear takes no FILE.")
    if client and site.name is not None:
        raise click.UsageError("--name takes no --client.")
    if clear:
        cleared, left = calibration.clear(site, settings, app.terminal, client)
        document = {"cleared": brake.limits_document(cleared), "limits": brake.limits_document(left)}
        _report(
            app,
            document,
            text.cleared_lines(site, cleared, left, commands.read_guard_status(site, settings).brake.budget),
        )
        return
    params = calibration.CalibrationParams(alpha, confidence, Measure(measure))
    result = calibration.calibrate(site, settings, app.terminal, params, list(map(Path, files)), client)
    state = commands.read_guard_status(site, settings)
    lines = text.calibration_lines(site, result, state.brake.budget, is_enforced=state.is_enforced)
    _report(app, brake.calibration_document(result, state.brake.budget), lines)


@click.command(
    cls=Command, examples=["driftctl guard feedback last --mistaken", "driftctl guard feedback 41 --exclude"]
)
@click.argument("run", type=TEXT, metavar="last|ID")
@click.option("--mistaken", is_flag=True, help="Mark a stopped run as a good run that was just long.")
@click.option("--exclude", is_flag=True, help="Leave the run out of calibration.")
@click.option("--clear", is_flag=True, help="Remove earlier feedback on the run.")
@name_option
def feedback(app: Invocation, run: str, mistaken: bool, exclude: bool, clear: bool) -> None:
    """Give feedback on a run, for the next calibration.

    A run that the limit has stopped counts as longer than any other, until it is excluded. With --mistaken, `last` is
    the last stopped run. `driftctl guard` lists the latest stops with their IDs.
    """
    if mistaken + exclude + clear != 1:
        raise click.UsageError("Give one of --mistaken, --exclude and --clear.")
    label = Feedback.MISTAKEN if mistaken else Feedback.EXCLUDED if exclude else None
    marked = run_status.give_feedback(*selected_brake(app), run, label)
    _report(app, {"run": brake.run_document(marked)}, [text.feedback_line(marked)])


@click.command(cls=Command, examples=["driftctl guard statusline"])
@name_option
def statusline(app: Invocation) -> None:
    """Print the latest run's length and limit on one line.

    As Claude Code's `statusLine` command, it reads the session from the JSON on stdin. It never fails.
    """
    from driftctl.agents.status_line import status_line

    line = status_line(app.repo, app.store, app.brake_name)
    _report(app, line._asdict(), [line.text])


def _report(app: Invocation, document: Document, lines: Sequence[str]) -> None:
    app.report(lambda: document, lambda terminal: brake.show_lines(terminal, lines))

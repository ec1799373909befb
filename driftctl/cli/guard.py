import click

from driftctl.cli.base import COUNT, Group
from driftctl.cli.brake import calibrate, feedback, name_option, selected_brake, statusline
from driftctl.cli.invocation import Invocation
from driftctl.guard import commands
from driftctl.storage.guard_state import Mode
from driftctl.storage.location import OpenMode
from driftctl.views.guard import guard_document, show_guard


@click.group(cls=Group, invoke_without_command=True, examples=["driftctl guard", "driftctl guard --name triage"])
@name_option
def guard(app: Invocation) -> None:
    """Show or change how the guard responds to an agent.

    The guard sees an agent's calls through the hooks that `hooks install --agent` or `--global` sets up.
    """
    if not click.get_current_context().invoked_subcommand:
        _report(app)


@guard.command(examples=["driftctl guard mode enforce"])
@click.argument("name", type=click.Choice([mode.value for mode in Mode], case_sensitive=False), required=False)
@name_option
def mode(app: Invocation, name: str | None) -> None:
    """Set this project's mode, or show it.

    `record` says nothing to the agent. `hint` tells it once that it is repeating itself. `enforce` also refuses
    the repeated call until the files change, and then stops the run.
    """
    if name:
        commands.set_mode(*selected_brake(app), Mode(name))
    _report(app)


@guard.command(examples=["driftctl guard arm", "driftctl guard arm --session 3"])
@click.option("--session", type=COUNT, metavar="N", help="Arm only this session, not the whole project.")
def arm(app: Invocation, session: int | None) -> None:
    """Send the agent back once if it stops before a check has passed on the current code.

    The goal's `Done when` is pinned as it is now, so that the agent cannot edit its own gate. Arm again to change it.
    """
    _reject_named_brake(app)
    with app.project(OpenMode.CREATE) as project:
        commands.arm(project, session)
    _report(app)


@guard.command(examples=["driftctl guard disarm"])
@click.option("--session", type=COUNT, metavar="N", help="Disarm only this session, not all of them.")
def disarm(app: Invocation, session: int | None) -> None:
    """Let the agent stop without a passing check."""
    _reject_named_brake(app)
    commands.disarm(app.location, app.configuration.settings, session)
    _report(app)


@guard.command(examples=["driftctl guard pause"])
@name_option
def pause(app: Invocation) -> None:
    """Pause every agent hook in this project, including its snapshots.

    Unlike DRIFTCTL_OFF=1, it also affects an agent that is already running.
    """
    commands.set_paused(*selected_brake(app), True)
    _report(app)


@guard.command(examples=["driftctl guard resume"])
@name_option
def resume(app: Invocation) -> None:
    """Resume the agent hooks after a pause."""
    commands.set_paused(*selected_brake(app), False)
    _report(app)


@guard.command(examples=["driftctl guard reset"])
@name_option
def reset(app: Invocation) -> None:
    """Reset the counts of calls and refusals, and clear the error log.

    A refused call can then run again, and each run counts toward its limit from zero. Findings, limits, the mode and
    the gate are kept.
    """
    commands.reset(*selected_brake(app), app.terminal)
    _report(app)


for command in (calibrate, feedback, statusline):
    guard.add_command(command)


def _reject_named_brake(app: Invocation) -> None:
    if selected_brake(app)[0].name is not None:
        raise click.UsageError("A Python brake has no gate. Leave out --name.")


def _report(app: Invocation) -> None:
    state = commands.read_guard_status(*selected_brake(app))
    app.report(lambda: guard_document(state), lambda terminal: show_guard(terminal, state))

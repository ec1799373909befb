import click

from driftctl.cli.base import COUNT, Group, with_invocation
from driftctl.cli.brake import calibrate, feedback, name_option, site_of, statusline
from driftctl.cli.invocation import Invocation
from driftctl.guard import commands
from driftctl.storage.guard_state import Mode
from driftctl.storage.location import OpenMode
from driftctl.views.guard import guard_document, show_guard


@click.group(cls=Group, invoke_without_command=True, examples=["driftctl guard", "driftctl guard --name triage"])
@name_option
@with_invocation
def guard(app: Invocation) -> None:
    """Show or change how the guard answers an agent.

    The guard sees an agent's calls through the hooks that `hooks install --agent` sets up.
    """
    if not click.get_current_context().invoked_subcommand:
        _report(app)


@guard.command(examples=["driftctl guard mode enforce"])
@click.argument("name", type=click.Choice([it.value for it in Mode], case_sensitive=False), required=False)
@name_option
@with_invocation
def mode(app: Invocation, name: str | None) -> None:
    """Set this project's mode, or show it.

    `record` says nothing to the agent. `hint` tells it once that it is repeating itself. `enforce` goes on to refuse
    the repeated call until the files change, and then stops the run.
    """
    if name:
        commands.set_mode(*site_of(app), Mode(name))
    _report(app)


@guard.command(examples=["driftctl guard arm", "driftctl guard arm --session 3"])
@click.option("--session", type=COUNT, metavar="N", help="Only this session. By default, the whole project.")
@with_invocation
def arm(app: Invocation, session: int | None) -> None:
    """Refuse a stop, once, unless a check has passed on the code as it is.

    The goal's `Done when` is pinned as it is now, so that the agent cannot edit its own gate. Arm again to change it.
    """
    _refuse_name(app)
    with app.project(OpenMode.CREATE) as project:
        commands.arm(project, session)
    _report(app)


@guard.command(examples=["driftctl guard disarm"])
@click.option("--session", type=COUNT, metavar="N", help="Only this session. By default, all.")
@with_invocation
def disarm(app: Invocation, session: int | None) -> None:
    """Let the agent stop without a passing check."""
    _refuse_name(app)
    commands.disarm(app.location, app.configuration.settings, session)
    _report(app)


@guard.command(examples=["driftctl guard pause"])
@name_option
@with_invocation
def pause(app: Invocation) -> None:
    """Make every hook in this project do nothing, snapshots included.

    Unlike DRIFTCTL_OFF=1, it reaches an agent that is already running.
    """
    commands.set_paused(*site_of(app), True)
    _report(app)


@guard.command(examples=["driftctl guard resume"])
@name_option
@with_invocation
def resume(app: Invocation) -> None:
    """End a pause."""
    commands.set_paused(*site_of(app), False)
    _report(app)


@guard.command(examples=["driftctl guard reset"])
@name_option
@with_invocation
def reset(app: Invocation) -> None:
    """Forget the calls and refusals that have been counted, and past faults.

    A refused call can then run again, and a run starts its way to the limit afresh. Findings, limits, the mode and the
    gate stay.
    """
    commands.reset(*site_of(app), app.terminal)
    _report(app)


for command in (calibrate, feedback, statusline):
    guard.add_command(command)


def _refuse_name(app: Invocation) -> None:
    if site_of(app)[0].name is not None:
        raise click.UsageError("A brake in Python has no gate. Leave out --name.")


def _report(app: Invocation) -> None:
    state = commands.state(*site_of(app))
    app.report(lambda: guard_document(state), lambda terminal: show_guard(terminal, state))

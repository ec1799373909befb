"""The `guard` subcommands: read the guard's state, and change it."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard import messages
from driftctl.guard.brake import run_status
from driftctl.guard.brake.target import RESET, BrakeTarget, create_store
from driftctl.storage import error_log, guard_state, layout
from driftctl.storage.guard_state import WHOLE_PROJECT, Gate, Mode
from driftctl.storage.location import Location
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import redact

if TYPE_CHECKING:
    from driftctl.project.project import Project

_MAX_ERROR_AGE = 86400


class GuardStatus(NamedTuple):
    mode: Mode
    paused: bool
    gates: dict[int, Gate]
    errors: Sequence[error_log.LoggedError]
    target: BrakeTarget
    brake: run_status.BrakeStatus
    is_enforced: bool
    """Whether a limit, if there is one, is enforced."""


def read_guard_status(target: BrakeTarget, settings: Settings) -> GuardStatus:
    current, paused = guard_state.read(target.location), guard_state.is_paused(target.location)
    mode = current.effective_mode(settings)
    recent = error_log.errors_since(target.location.root, time.time() - _MAX_ERROR_AGE)
    is_enforced = not paused and guard_state.limit_is_enforced(mode, settings)
    brake = run_status.status(target, settings, with_all_runs=False)
    return GuardStatus(mode, paused, current.gates, recent, target, brake, is_enforced)


def set_mode(target: BrakeTarget, settings: Settings, mode: Mode) -> None:
    create_store(target, settings)
    with layout.locked(target.store_dir, settings.limits_lock_wait):
        guard_state.write(target.location, guard_state.read(target.location)._replace(mode=mode))


def set_paused(target: BrakeTarget, settings: Settings, paused: bool) -> None:
    """Pause or resume without a lock or a database, because a broken store is one reason to pause."""
    if paused:
        create_store(target, settings)
    guard_state.set_paused(target.location, paused)


def arm(project: "Project", session: int | None) -> None:
    """Arm the gate with the current goal. Arming again replaces the saved goal."""
    from driftctl.drift.goal_timeline import GoalTimeline

    if session is not None and session not in (known := project.journal.tasks()):
        listed = f"the sessions run from 1 to {max(known)}" if known else "none has begun"
        raise DriftError(f"There is no session {session}: {listed}. Leave out --session to arm the whole project.")
    # No session is numbered 0, so the whole project gets a written goal or none, never one session's request.
    goal = GoalTimeline(project).at(project.index.steps.last() + 1, session or WHOLE_PROJECT)
    text, done_when = (messages.whole_goal(goal), list(goal.done_when)) if goal else ("", [])
    with project.locked():
        current = guard_state.read(project.location)
        commands = list(map(redact, project.settings.checks_commands))
        current.gates[session or WHOLE_PROJECT] = Gate(text, done_when, commands)
        guard_state.write(project.location, current)


def disarm(location: Location, settings: Settings, session: int | None) -> None:
    """Disarm one session's gate, or without a session, every gate."""
    if not location.has_store:
        return
    with layout.locked(location.store, settings.limits_lock_wait):
        current = guard_state.read(location)
        if session is not None and WHOLE_PROJECT in current.gates:
            raise DriftError("The gate is armed for the whole project. Leave out --session to disarm it.")
        kept = {number: gate for number, gate in current.gates.items() if session not in (None, number)}
        guard_state.write(location, current._replace(gates=kept))


def reset(target: BrakeTarget, settings: Settings, reporter: Reporter) -> None:
    """Reset the counts and the error log. Findings, limits and run records are kept."""
    error_log.clear_errors(target.location.root)
    if target.name is not None and target.store_dir.is_dir():
        atomic_write.write_atomic(target.store_dir / RESET, os.urandom(8).hex().encode())
    elif target.location.has_store:
        from driftctl.project.open import open_project

        with open_project(target.location, reporter=reporter, settings=settings) as project:
            project.journal.runs.reset_counts()

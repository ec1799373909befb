"""The user's commands to the guard, and how it stands."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard import messages
from driftctl.guard.brake import run_status, target
from driftctl.guard.brake.target import BrakeTarget
from driftctl.storage import error_log, guard_state, layout
from driftctl.storage.guard_state import WHOLE_PROJECT, Gate, Mode
from driftctl.storage.location import Location
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter

if TYPE_CHECKING:
    from driftctl.project.project import Project

_FAULTS_SHOWN_FOR = 86400


class GuardState(NamedTuple):
    mode: Mode
    paused: bool
    gates: dict[int, Gate]
    faults: Sequence[error_log.LoggedError]
    site: BrakeTarget
    brake: run_status.BrakeStatus
    brakes: bool
    """Whether a limit, if there is one, is enforced."""


def state(target: BrakeTarget, settings: Settings) -> GuardState:
    current, paused = guard_state.read(target.location), guard_state.is_paused(target.location)
    mode = current.effective_mode(settings)
    recent = error_log.errors_since(target.location.root, time.time() - _FAULTS_SHOWN_FOR)
    brakes = not paused and guard_state.limit_is_enforced(mode, settings)
    return GuardState(mode, paused, current.gates, recent, target, run_status.status(target, settings), brakes)


def set_mode(site: BrakeTarget, settings: Settings, mode: Mode) -> None:
    target.prepare(site, settings)
    with layout.locked(site.folder, settings.limits_lock_wait):
        guard_state.write(site.location, guard_state.read(site.location)._replace(mode=mode))


def set_paused(site: BrakeTarget, settings: Settings, paused: bool) -> None:
    """It takes no lock and opens no database: a store in trouble is one reason to pause."""
    if paused:
        target.prepare(site, settings)
    guard_state.set_paused(site.location, paused)


def arm(project: "Project", session: int | None) -> None:
    """Arming again pins the goal as it is now."""
    from driftctl.drift.goal_timeline import GoalTimeline

    if session is not None and session not in (known := project.journal.tasks()):
        listed = f"the sessions run from 1 to {max(known)}" if known else "none has begun"
        raise DriftError(f"There is no session {session}: {listed}. Leave out --session to arm the whole project.")
    # No session is numbered 0, so the whole project gets a written goal or none, never one session's request.
    goal = GoalTimeline(project).at(project.index.steps.last() + 1, session or WHOLE_PROJECT)
    text, done_when = (messages.whole_goal(goal), list(goal.done_when)) if goal else ("", [])
    with project.locked():
        current = guard_state.read(project.location)
        current.gates[session or WHOLE_PROJECT] = Gate(text, done_when, list(project.settings.checks_commands))
        guard_state.write(project.location, current)


def disarm(location: Location, settings: Settings, session: int | None) -> None:
    """With no session, every gate."""
    if not location.has_store:
        return
    with layout.locked(location.store, settings.limits_lock_wait):
        current = guard_state.read(location)
        if session is not None and WHOLE_PROJECT in current.gates:
            raise DriftError("The gate is armed for the whole project. Leave out --session to disarm it.")
        kept = {number: gate for number, gate in current.gates.items() if session not in (None, number)}
        guard_state.write(location, current._replace(gates=kept))


def reset(site: BrakeTarget, settings: Settings, reporter: Reporter) -> None:
    """Findings and limits stay, and so does the record of each run."""
    error_log.forget(site.location.root)
    if site.name is not None and site.folder.is_dir():
        atomic_write.write_atomic(site.folder / target.RESET, os.urandom(8).hex().encode())
    elif site.location.has_store:
        from driftctl.project.open import open_project

        with open_project(site.location, reporter=reporter, settings=settings) as project:
            project.journal.runs.forget_counts()

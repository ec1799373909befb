"""The user's commands to the guard, and how it stands."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard import advice
from driftctl.model.errors import DriftError
from driftctl.model.settings import Settings
from driftctl.snapshots import store
from driftctl.workflows.goals import Goals
from driftctl.workflows.live import faults, switches
from driftctl.workflows.live.switches import WHOLE_PROJECT, Gate, Mode
from driftctl.workflows.location import Location, refuse_wide_root
from driftctl.workflows.project import Project, prepare_store

_FAULTS_SHOWN_FOR = 86400


class GuardState(NamedTuple):
    mode: Mode
    paused: bool
    gates: dict[int, Gate]
    faults: Sequence[faults.Fault]


def state(location: Location, settings: Settings) -> GuardState:
    current = switches.read(location)
    recent = faults.faults_since(location.root, time.time() - _FAULTS_SHOWN_FOR)
    return GuardState(current.mode or Mode(settings.guard_mode), switches.is_paused(location), current.gates, recent)


def set_mode(location: Location, settings: Settings, mode: Mode) -> None:
    _ensure_store(location, settings)
    with store.locked(location.store, settings.limits_lock_wait):
        switches.write(location, switches.read(location)._replace(mode=mode))


def set_paused(location: Location, settings: Settings, paused: bool) -> None:
    """It takes no lock and opens no database: a store in trouble is one reason to pause."""
    if paused:
        _ensure_store(location, settings)
    switches.set_paused(location, paused)


def arm(project: Project, session: int | None) -> None:
    """Arming again pins the goal as it is now."""
    if session is not None and session not in (known := project.journal.tasks()):
        listed = f"the sessions run from 1 to {max(known)}" if known else "none has begun"
        raise DriftError(f"There is no session {session}: {listed}. Leave out --session to arm the whole project.")
    # No session is numbered 0, so the whole project gets a written goal or none, never one session's request.
    goal = Goals(project).at(project.index.ledger.last() + 1, session or WHOLE_PROJECT)
    text, done_when = (advice.whole_goal(goal), list(goal.done_when)) if goal else ("", [])
    with project.locked():
        current = switches.read(project.location)
        current.gates[session or WHOLE_PROJECT] = Gate(text, done_when, list(project.settings.checks_commands))
        switches.write(project.location, current)


def disarm(location: Location, settings: Settings, session: int | None) -> None:
    """With no session, every gate."""
    if not location.has_store:
        return
    with store.locked(location.store, settings.limits_lock_wait):
        current = switches.read(location)
        if session is not None and WHOLE_PROJECT in current.gates:
            raise DriftError("The gate is armed for the whole project. Leave out --session to disarm it.")
        kept = {number: gate for number, gate in current.gates.items() if session not in (None, number)}
        switches.write(location, current._replace(gates=kept))


def reset(location: Location, project: Project | None) -> None:
    """Findings stay, and so does the record of each run."""
    faults.forget(location.root)
    if project:
        project.journal.runs.forget_notes()


def _ensure_store(location: Location, settings: Settings) -> None:
    refuse_wide_root(location.root)
    prepare_store(location, settings)

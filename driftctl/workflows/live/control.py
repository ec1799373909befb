"""The user's commands to the guard, and how it stands."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from driftctl.guard import advice
from driftctl.model.errors import DriftError
from driftctl.model.progress import Observer
from driftctl.model.settings import Settings
from driftctl.snapshots import durable, store
from driftctl.workflows.brake import runs, sites
from driftctl.workflows.brake.sites import Site
from driftctl.workflows.live import faults, switches
from driftctl.workflows.live.switches import WHOLE_PROJECT, Gate, Mode
from driftctl.workflows.location import Location

if TYPE_CHECKING:
    from driftctl.workflows.project import Project

_FAULTS_SHOWN_FOR = 86400


class GuardState(NamedTuple):
    mode: Mode
    paused: bool
    gates: dict[int, Gate]
    faults: Sequence[faults.Fault]
    site: Site
    brake: runs.Standing
    brakes: bool
    """Whether a limit, if there is one, is enforced."""


def state(site: Site, settings: Settings) -> GuardState:
    current, paused = switches.read(site.location), switches.is_paused(site.location)
    mode = current.mode or Mode(settings.guard_mode)
    recent = faults.faults_since(site.location.root, time.time() - _FAULTS_SHOWN_FOR)
    brakes = not paused and switches.brakes(mode, settings)
    return GuardState(mode, paused, current.gates, recent, site, runs.standing(site, settings), brakes)


def set_mode(site: Site, settings: Settings, mode: Mode) -> None:
    sites.prepare(site, settings)
    with store.locked(site.folder, settings.limits_lock_wait):
        switches.write(site.location, switches.read(site.location)._replace(mode=mode))


def set_paused(site: Site, settings: Settings, paused: bool) -> None:
    """It takes no lock and opens no database: a store in trouble is one reason to pause."""
    if paused:
        sites.prepare(site, settings)
    switches.set_paused(site.location, paused)


def arm(project: "Project", session: int | None) -> None:
    """Arming again pins the goal as it is now."""
    from driftctl.workflows.goals import Goals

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


def reset(site: Site, settings: Settings, observer: Observer) -> None:
    """Findings and limits stay, and so does the record of each run."""
    faults.forget(site.location.root)
    if site.name is not None and site.folder.is_dir():
        durable.replace_file(site.folder / sites.RESET, os.urandom(8).hex().encode())
    elif site.location.has_store:
        from driftctl.workflows.opening import opened

        with opened(site.location, settings, observer) as project:
            project.journal.runs.forget_counts()

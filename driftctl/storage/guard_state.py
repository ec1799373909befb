"""The guard's mode, gates and pause flag for one project. They are plain files, so they work without the journal.

A linked worktree that an agent has entered uses those of its origin, the project that the agent came from.
"""

import json
import os
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import Kind
from driftctl.storage.layout import MANIFEST
from driftctl.storage.location import Location
from driftctl.system.atomic_write import write_atomic
from driftctl.system.errors import DriftError
from driftctl.system.paths import command_line

GUARD_STATE_FILE, PAUSED, LIMITS = "guard.json", "paused", "limits.json"
AGENTS = "agents"
"""A folder in an origin's store, with the project in which each agent that has moved was last seen."""
_ORIGIN = "origin.json"
WHOLE_PROJECT = 0


class Mode(StrEnum):
    RECORD = "record"
    HINT = "hint"
    ENFORCE = "enforce"


class Gate(NamedTuple):
    """A copy of the goal and its test commands from when the gate was set, since the agent can edit their sources."""

    goal: str
    done_when: list[str]
    commands: list[str]


class GuardState(NamedTuple):
    mode: Mode | None
    gates: dict[int, Gate]
    """Keyed by session number, or by `WHOLE_PROJECT`."""

    def effective_mode(self, settings: Settings) -> Mode:
        return self.mode or Mode(settings.guard_mode)

    def gate_for(self, session: int) -> Gate | None:
        return self.gates.get(session) or self.gates.get(WHOLE_PROJECT)


def read(location: Location) -> GuardState:
    origin, sessions = _read_link(location.store)
    if not origin or (location.store / GUARD_STATE_FILE).exists():
        return _read_state(location.store)
    theirs = _read_state(origin)
    gates = {mine: theirs.gates[number] for mine, number in sessions.items() if number in theirs.gates}
    return GuardState(theirs.mode, gates)


def _read_state(store: Path) -> GuardState:
    file = store / GUARD_STATE_FILE
    try:
        data = json.loads(file.read_bytes())
        gates = {int(session): Gate(**gate) for session, gate in data["gates"].items()}
        return GuardState(data["mode"] and Mode(data["mode"]), gates)
    except (FileNotFoundError, NotADirectoryError):
        return GuardState(None, {})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DriftError(f"{file} is damaged. Remove that one file, and set the guard's mode and gate again.") from None


def write(location: Location, state: GuardState) -> None:
    data = {"mode": state.mode, "gates": {n: it._asdict() for n, it in state.gates.items()}}
    write_atomic(location.store / GUARD_STATE_FILE, json.dumps(data, indent=2).encode() + b"\n")


def link(worktree: Location, origin: Location, sessions: Mapping[int, int] = {}) -> None:
    """Set a worktree's origin. `sessions` gives, for sessions of the worktree, their numbers in the origin."""
    store, known = _read_link(worktree.store)
    numbers = {WHOLE_PROJECT: WHOLE_PROJECT, **(known if store == origin.store else {}), **sessions}
    if (store, known) != (origin.store, numbers):
        write_atomic(worktree.store / _ORIGIN, json.dumps({"store": str(origin.store), "sessions": numbers}).encode())


def origin_store(store: Path) -> Path | None:
    return _read_link(store)[0]


def limits_file(store: Path) -> Path:
    """Return the file with the limits that apply: the store's own if it has any, or else its origin's."""
    return (store if (store / LIMITS).exists() else origin_store(store) or store) / LIMITS


def _read_link(store: Path) -> tuple[Path | None, dict[int, int]]:
    try:
        data = json.loads((store / _ORIGIN).read_bytes())
        origin, sessions = Path(data["store"]), {int(mine): theirs for mine, theirs in data["sessions"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None, {}
    return (origin, sessions) if (origin / MANIFEST).exists() else (None, {})


def limit_is_enforced(mode: Mode, settings: Settings) -> bool:
    return mode is not Mode.RECORD and Kind.OVER_LIMIT not in settings.rules_off


def is_turned_off() -> bool:
    """Return whether DRIFTCTL_OFF is set. The git hook and Pi's extension test it the same way, before Python."""
    return os.environ.get("DRIFTCTL_OFF", "").lower() not in ("", "0", "false", "no")


def is_paused(location: Location) -> bool:
    return any(os.path.exists(it / PAUSED) for it in (location.store, origin_store(location.store)) if it)


def set_paused(location: Location, paused: bool) -> None:
    if paused:
        (location.store / PAUSED).touch()
    else:
        (location.store / PAUSED).unlink(missing_ok=True)
        if is_paused(location):
            resume = command_line(("guard", "resume", "--store", str(origin_store(location.store))))
            raise DriftError(f"The guard is paused in the project that this worktree belongs to. Run `{resume}`.")

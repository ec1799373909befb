"""The guard's mode, gates and pause flag for one project. They are plain files, so they work without the journal."""

import json
import os
from enum import StrEnum
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import Kind
from driftctl.storage.location import Location
from driftctl.system.atomic_write import write_atomic
from driftctl.system.errors import DriftError

GUARD_STATE_FILE, PAUSED, LIMITS = "guard.json", "paused", "limits.json"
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
    file = location.store / GUARD_STATE_FILE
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


def limit_is_enforced(mode: Mode, settings: Settings) -> bool:
    return mode is not Mode.RECORD and Kind.OVER_LIMIT not in settings.rules_off


def is_turned_off() -> bool:
    """Return whether DRIFTCTL_OFF is set. The git hook and Pi's extension test it the same way, before Python."""
    return os.environ.get("DRIFTCTL_OFF", "").lower() not in ("", "0", "false", "no")


def is_paused(location: Location) -> bool:
    return os.path.exists(location.store / PAUSED)


def set_paused(location: Location, paused: bool) -> None:
    if paused:
        (location.store / PAUSED).touch()
    else:
        (location.store / PAUSED).unlink(missing_ok=True)

"""What the user has told the guard about one project. It is in files of the store, so it works without the journal."""

import json
import os
from enum import StrEnum
from typing import Any, NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import Kind
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

SWITCHES, PAUSED, LIMITS = "guard.json", "paused", "limits.json"
WHOLE_PROJECT = 0


class Mode(StrEnum):
    RECORD = "record"
    HINT = "hint"
    ENFORCE = "enforce"


class Gate(NamedTuple):
    """The goal and its checks as they were when it was armed. The agent can edit the files that they came from."""

    goal: str
    done_when: list[str]
    commands: list[str]


class Switches(NamedTuple):
    mode: Mode | None
    gates: dict[int, Gate]
    """By session."""

    def effective_mode(self, settings: Settings) -> Mode:
        return self.mode or Mode(settings.guard_mode)

    def gate_for(self, session: int) -> Gate | None:
        return self.gates.get(session) or self.gates.get(WHOLE_PROJECT)


def read(location: Location) -> Switches:
    file = location.store / SWITCHES
    try:
        facts = json.loads(file.read_bytes())
        gates = {int(session): Gate(**gate) for session, gate in facts["gates"].items()}
        return Switches(facts["mode"] and Mode(facts["mode"]), gates)
    except (FileNotFoundError, NotADirectoryError):
        return Switches(None, {})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DriftError(f"{file} is damaged. Remove that one file, and set the guard's mode and gate again.") from None


def write(location: Location, switches: Switches) -> None:
    from driftctl.system import atomic_write

    facts: dict[str, Any] = {"mode": switches.mode, "gates": {n: it._asdict() for n, it in switches.gates.items()}}
    atomic_write.write_atomic(location.store / SWITCHES, json.dumps(facts, indent=2).encode() + b"\n")


def limit_is_enforced(mode: Mode, settings: Settings) -> bool:
    """Whether runs are held to their limit."""
    return mode is not Mode.RECORD and Kind.OVER_LIMIT not in settings.rules_off


def is_turned_off() -> bool:
    """Whether DRIFTCTL_OFF is set. The git hook and Pi's extension make the same test before they start Python."""
    return os.environ.get("DRIFTCTL_OFF", "").lower() not in ("", "0", "false", "no")


def is_paused(location: Location) -> bool:
    return os.path.exists(location.store / PAUSED)


def set_paused(location: Location, paused: bool) -> None:
    if paused:
        (location.store / PAUSED).touch()
    else:
        (location.store / PAUSED).unlink(missing_ok=True)

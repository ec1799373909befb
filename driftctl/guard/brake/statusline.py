"""The brake in one line. A client asks for it after every message, so it opens no project."""

from typing import NamedTuple

from driftctl.config import files
from driftctl.guard.brake import limits, run_status
from driftctl.guard.brake.limits import amount
from driftctl.guard.brake.target import Site
from driftctl.model.runs import Limit
from driftctl.storage import error_log, guard_state
from driftctl.storage.guard_state import Mode
from driftctl.system.reporter import Observer

_DEGRADED_FOR = 600


class Glance(NamedTuple):
    """Its fields are the keys of the JSON."""

    text: str
    length: int | None = None
    limit: int | None = None
    measure: str | None = None
    stopped: bool = False


def glance(site: Site, task: str | None) -> Glance:
    """At the latest run of a conversation of Claude Code, and with none, of any client."""
    if guard_state.is_paused(site.location) or guard_state.is_turned_off():
        return Glance("driftctl: paused")
    settings = files.load(site.location.root, Observer()).settings
    mode = guard_state.read(site.location).mode or Mode(settings.guard_mode)
    gauge = run_status.latest(site, settings, task)
    limit = gauge.limit if gauge else limits.in_force(limits.read(site.folder), "claude-code", settings.guard_budget)
    allowed = gauge.allowed if gauge else limit and limit.length
    length, measure, stopped = (
        gauge.length if gauge else 0,
        (limit or Limit(0)).measure,
        bool(gauge and gauge.run.was_stopped),
    )
    parts = [amount(length, measure), "no limit"] if allowed is None else [f"{length:,}/{amount(allowed, measure)}"]
    parts += ["stopped" if gauge and gauge.run.ending else "held"] * stopped
    parts += ["not enforced"] * (bool(limit) and not guard_state.brakes(mode, settings))
    parts += ["degraded"] * (error_log.seconds_since_fault(site.location.root) < _DEGRADED_FOR)
    return Glance(f"driftctl: {', '.join(parts)}", length, allowed, measure, stopped)

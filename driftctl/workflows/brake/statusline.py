"""The brake in one line. A client asks for it after every message, so it opens no project."""

from typing import NamedTuple

from driftctl.guard.over_limit import amount
from driftctl.model.limits import Limit
from driftctl.model.progress import Observer
from driftctl.workflows import configuration
from driftctl.workflows.brake import limits, runs
from driftctl.workflows.brake.sites import Site
from driftctl.workflows.live import faults, switches
from driftctl.workflows.live.switches import Mode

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
    if switches.is_paused(site.location) or switches.is_turned_off():
        return Glance("driftctl: paused")
    settings = configuration.load(site.location.root, Observer()).settings
    mode = switches.read(site.location).mode or Mode(settings.guard_mode)
    gauge = runs.latest(site, settings, task)
    limit = gauge.limit if gauge else limits.in_force(limits.read(site.folder), "claude-code", settings.guard_budget)
    allowed = gauge.allowed if gauge else limit and limit.length
    length, measure, stopped = (
        gauge.length if gauge else 0,
        (limit or Limit(0)).measure,
        bool(gauge and gauge.run.was_stopped),
    )
    parts = [amount(length, measure), "no limit"] if allowed is None else [f"{length:,}/{amount(allowed, measure)}"]
    parts += ["stopped" if gauge and gauge.run.ending else "held"] * stopped
    parts += ["not enforced"] * (bool(limit) and not switches.brakes(mode, settings))
    parts += ["degraded"] * (faults.seconds_since_fault(site.location.root) < _DEGRADED_FOR)
    return Glance(f"driftctl: {', '.join(parts)}", length, allowed, measure, stopped)

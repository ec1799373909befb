"""The brake in one line. A client asks for it after every message, so it opens no project."""

from typing import NamedTuple

from driftctl.config.files import load_config
from driftctl.guard.brake import limits, run_status
from driftctl.guard.brake.limits import amount
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Limit
from driftctl.storage import error_log, guard_state

_DEGRADED_FOR = 600


class StatusLine(NamedTuple):
    """Its fields are the keys of the JSON."""

    text: str
    length: int | None = None
    limit: int | None = None
    measure: str | None = None
    stopped: bool = False


def glance(target: BrakeTarget, task: str | None) -> StatusLine:
    """At the latest run of a conversation of Claude Code, and with none, of any client."""
    if guard_state.is_paused(target.location) or guard_state.is_turned_off():
        return StatusLine("driftctl: paused")
    settings = load_config(target.location.root).settings
    mode = guard_state.read(target.location).effective_mode(settings)
    gauge = run_status.latest(target, settings, task)
    limit = gauge.limit if gauge else limits.in_force(limits.read(target.folder), "claude-code", settings.guard_budget)
    allowed = gauge.allowed if gauge else limit and limit.length
    length, measure, stopped = (
        gauge.length if gauge else 0,
        (limit or Limit(0)).measure,
        bool(gauge and gauge.run.was_stopped),
    )
    parts = [amount(length, measure), "no limit"] if allowed is None else [f"{length:,}/{amount(allowed, measure)}"]
    parts += ["stopped" if gauge and gauge.run.ending else "held"] * stopped
    parts += ["not enforced"] * (bool(limit) and not guard_state.limit_is_enforced(mode, settings))
    parts += ["degraded"] * (error_log.seconds_since_error(target.location.root) < _DEGRADED_FOR)
    return StatusLine(f"driftctl: {', '.join(parts)}", length, allowed, measure, stopped)

"""The brake's status in one line. A client asks for it after every message, so it opens no project."""

from typing import NamedTuple

from driftctl.config.files import load_config
from driftctl.guard.brake import limits, run_status
from driftctl.guard.brake.limits import amount
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Limit
from driftctl.storage import error_log, guard_state

_DEGRADED_SECONDS = 600


class StatusLine(NamedTuple):
    """Its fields are the keys of the JSON."""

    text: str
    length: int | None = None
    limit: int | None = None
    measure: str | None = None
    stopped: bool = False


def build_status_line(target: BrakeTarget, task: str | None) -> StatusLine:
    """Describe the latest run of a Claude Code conversation, or without a task, the latest run of any client."""
    if guard_state.is_paused(target.location) or guard_state.is_turned_off():
        return StatusLine("driftctl: paused")
    settings = load_config(target.location.root).settings
    mode = guard_state.read(target.location).effective_mode(settings)
    if latest := run_status.latest_run(target, settings, task):
        limit, allowed, length, stopped = latest.limit, latest.allowed, latest.length, latest.run.was_stopped
    else:
        limit = limits.in_force(limits.read(target.store_dir), "claude-code", settings.guard_budget)
        allowed, length, stopped = limit.length if limit else None, 0, False
    measure = (limit or Limit(0)).measure
    parts = [amount(length, measure), "no limit"] if allowed is None else [f"{length:,}/{amount(allowed, measure)}"]
    if latest and (stopped or latest.is_held):
        parts.append("stopped" if latest.run.ending else "held")
    parts += ["not enforced"] * (bool(limit) and not guard_state.limit_is_enforced(mode, settings))
    parts += ["degraded"] * (error_log.seconds_since_error(target.location.root) < _DEGRADED_SECONDS)
    return StatusLine(f"driftctl: {', '.join(parts)}", length, allowed, measure, stopped)

"""Formats amounts, times, step numbers and commands."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from driftctl.model.goal import Node
from driftctl.system.paths import command_line as command_line
from driftctl.text.phrases import plural


def total_cost(nodes: Iterable[Node]) -> float | None:
    costs = [node.cost_usd for node in nodes if node.cost_usd is not None]
    return round(sum(costs), 6) if costs else None


def step_list(steps: Sequence[int]) -> str:
    return f"{plural('step', len(steps))} {', '.join(map(str, steps))}"


def money(usd: float | None) -> str:
    if usd is None:
        return ""
    return f"${usd:,.2f}" if usd >= 0.095 or round(usd, 2) == usd else f"${usd:.3f}" if usd >= 0.001 else "<$0.001"


def size(count: int) -> str:
    for unit, factor in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count} B"


def iso_time(seconds: float) -> str:
    return _datetime(seconds).isoformat(timespec="seconds").replace("+00:00", "Z")


def local_time(seconds: float) -> str:
    return _datetime(seconds).astimezone().strftime("%Y-%m-%d %H:%M")


def _datetime(seconds: float) -> datetime:
    """Clamp the time to a range that `datetime` accepts, because a commit can have any date."""
    return datetime.fromtimestamp(min(max(seconds, 0), 253_370_764_800), UTC)

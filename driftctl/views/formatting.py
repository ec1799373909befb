"""Amounts, times and commands, as they are printed."""

from datetime import UTC, datetime

from driftctl.system.paths import command_line as command_line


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
    return _moment(seconds).isoformat(timespec="seconds").replace("+00:00", "Z")


def local_time(seconds: float) -> str:
    return _moment(seconds).astimezone().strftime("%Y-%m-%d %H:%M")


def _moment(seconds: float) -> datetime:
    """A commit can carry any date at all."""
    return datetime.fromtimestamp(min(max(seconds, 0), 253_370_764_800), UTC)

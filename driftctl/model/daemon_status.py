"""What is known of a project's daemon."""

from typing import NamedTuple


class DaemonStatus(NamedTuple):
    pid: int | None = None
    """None if there is none."""
    socket: str | None = None
    why_scanning: str | None = None
    """Why it has no file watch."""
    is_ready: bool = True

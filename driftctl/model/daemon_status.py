"""The status of a project's daemon."""

from typing import NamedTuple


class DaemonStatus(NamedTuple):
    pid: int | None = None
    """None if no daemon is running."""
    socket: str | None = None
    why_scanning: str | None = None
    """Why it scans the project instead of using inotify."""
    is_ready: bool = True
    is_reader_starting: bool = False

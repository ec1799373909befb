"""The daemon's state."""

from driftctl.model.daemon import DaemonStatus
from driftctl.views.documents import Document


def daemon_text(status: DaemonStatus) -> str:
    if not status.pid:
        return "not running"
    if not status.is_ready:
        return f"starting or busy, as process {status.pid}"
    how = f"it scans at every step, because {status.why_scanning}" if status.why_scanning else "it watches the files"
    return f"running as process {status.pid}; {how}"


def daemon_document(status: DaemonStatus) -> Document:
    return {
        "running": status.pid is not None,
        "pid": status.pid,
        "socket": status.socket,
        "watching": bool(status.pid and status.is_ready and not status.why_scanning),
        "why_scanning": status.why_scanning,
    }

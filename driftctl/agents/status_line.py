"""`guard statusline`, which Claude Code runs with a JSON object on stdin, and a shell's prompt with nothing."""

import json
import os
import select
import time
from contextlib import suppress
from pathlib import Path

from driftctl.agents.payloads import Payload, part, text
from driftctl.guard.brake import target
from driftctl.guard.brake.statusline import StatusLine, glance
from driftctl.storage.location import locate

_PATIENCE = 0.2
"""Seconds. A caller may leave stdin open, and never write to it."""
_LONGEST = 1 << 20


def status_line(repo: Path | None = None, store: Path | None = None, name: str | None = None) -> StatusLine:
    """It never raises: a client shows nothing of a command that fails."""
    try:
        if name is not None:
            return glance(target.named(name), None)
        payload = _payload()
        start = text(part(payload, "workspace"), "project_dir") or text(payload, "cwd")
        location = locate(repo, store, start=Path(start) if os.path.isdir(start) else None)
        return glance(target.BrakeTarget(location), text(payload, "session_id") or None)
    except Exception:
        return StatusLine("driftctl: degraded, see `driftctl status`")


def print_status_line() -> None:
    with suppress(OSError):
        os.write(1, f"{status_line().text}\n".encode())


def _payload() -> Payload:
    given, deadline = b"", time.monotonic() + _PATIENCE
    try:
        while not os.isatty(0) and len(given) < _LONGEST and (left := deadline - time.monotonic()) > 0:
            if not select.select([0], [], [], left)[0] or not (more := os.read(0, 1 << 16)):
                break
            given += more
            if (facts := _whole(given)) is not None:
                return facts
    except OSError:
        pass
    return {}


def _whole(given: bytes) -> Payload | None:
    try:
        facts = json.loads(given)
    except (ValueError, RecursionError):
        return None
    return facts if isinstance(facts, dict) else {}

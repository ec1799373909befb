"""The `guard statusline` command. Claude Code runs it with a JSON object on stdin, a shell prompt with no input."""

import os
import select
import time
from contextlib import suppress
from pathlib import Path

from driftctl.guard.brake import target
from driftctl.guard.brake.status_line import StatusLine, build_status_line
from driftctl.model.agent_events import Agent
from driftctl.storage.guard_state import AGENTS
from driftctl.storage.location import locate
from driftctl.text.json_fields import Record, parse_json, record, string

_STDIN_TIMEOUT = 0.2
"""Seconds. A caller may leave stdin open, and never write to it."""
_MAX_STDIN_BYTES = 1 << 20


def status_line(repo: Path | None = None, store: Path | None = None, name: str | None = None) -> StatusLine:
    """Return the status line. Never raise, because a client shows no output of a command that fails."""
    try:
        if name is not None:
            return build_status_line(target.named_target(name), None)
        payload = _read_payload()
        start = string(record(payload.get("workspace")).get("project_dir")) or string(payload.get("cwd"))
        location = locate(repo, store, start=Path(start) if os.path.isdir(start) else None)
        if (task := string(payload.get("session_id"))) and (location.store / AGENTS).exists():
            from driftctl.guard.worktrees import last_seen

            location = last_seen(location, Agent("", task)) or location
        return build_status_line(target.BrakeTarget(location), task or None)
    except Exception:
        return StatusLine("driftctl: degraded, see `driftctl status`")


def print_status_line() -> None:
    with suppress(OSError):
        os.write(1, f"{status_line().text}\n".encode())


def _read_payload() -> Record:
    received, deadline = b"", time.monotonic() + _STDIN_TIMEOUT
    with suppress(OSError):
        while not os.isatty(0) and len(received) < _MAX_STDIN_BYTES and (left := deadline - time.monotonic()) > 0:
            if not select.select([0], [], [], left)[0] or not (chunk := os.read(0, 1 << 16)):
                break
            received += chunk
            if (parsed := parse_json(received)) is not received:
                return record(parsed)
    return {}

"""`daemon start`, `stop` and `status`."""

import os
import tempfile
import threading
import time
from contextlib import suppress

from driftctl.daemon import client, pidfile, protocol
from driftctl.daemon.launch import launch
from driftctl.model.daemon_status import DaemonStatus
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_POLL = 0.01
_START_WAIT, _STOP_WAIT = 120.0, 5.0


def refuse_if_forbidden() -> None:
    if not protocol.is_allowed():
        raise DriftError("DRIFTCTL_DAEMON=0 forbids the daemon. Unset it to start one.")


def status(location: Location) -> DaemonStatus:
    for address in _addresses(location):
        if os.path.exists(address) and (reply := client.ask(address, {})):
            return DaemonStatus(reply["pid"], address, reply["why_scanning"])
        if found := pidfile.holder(address):
            return DaemonStatus(found[0], address, is_ready=False)
    return DaemonStatus()


def start(location: Location) -> DaemonStatus:
    """Returns once it answers."""
    refuse_if_forbidden()
    deadline, child = time.monotonic() + _START_WAIT, None
    with tempfile.TemporaryFile() as errors:
        while not ((found := status(location)).pid and found.is_ready):
            if not child and not found.pid:
                child = launch(location, stderr=errors.fileno())
            elif child and not found.pid and child.poll() is not None:
                errors.seek(0)
                reason = errors.read().decode(errors="replace").strip().removeprefix("driftctl: ")
                raise DriftError(f"The daemon did not start. {reason}".strip())
            if time.monotonic() > deadline:
                raise DriftError(f"The daemon was not ready after {_START_WAIT:g} s. Try `driftctl daemon stop`.")
            time.sleep(_POLL)
    return found


def start_in_background(location: Location) -> None:
    """For a process that stays, and so must wait for its child. It only saves time, so a failure is no error."""
    with suppress(OSError):
        if child := launch(location):
            threading.Thread(target=child.wait, daemon=True).start()


def stop(location: Location) -> int | None:
    """The process id of the daemon that was running. Returns once it has gone, and any other of the store."""
    stopped = None
    for address in _addresses(location):
        if found := pidfile.holder(address):
            with suppress(FileNotFoundError), open(pidfile.pidfile_path(address), "rb") as card:
                pidfile.signal(address, pidfile.TERMINATE)
                if not _is_released(card.fileno()):
                    pidfile.signal(address, pidfile.KILL)
                    _is_released(card.fileno())
            pidfile.forget(address)
            stopped = found[0]
    return stopped


def _is_released(card: int) -> bool:
    deadline = time.monotonic() + _STOP_WAIT
    while time.monotonic() < deadline:
        if pidfile.is_free(card):
            return True
        time.sleep(_POLL)
    return False


def _addresses(location: Location) -> list[str]:
    """The project's own store may also be named with --store."""
    found = []
    for folder in (location.store, location.root):
        with suppress(OSError):
            address = protocol.socket_for(str(folder))
            if (alive := pidfile.holder(address)) and alive[1] == str(location.store):
                found.append(address)
    return found

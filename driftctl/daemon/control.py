"""Starting, stopping and querying a project's daemon."""

import os
import signal
import tempfile
import threading
import time
from contextlib import suppress

from driftctl.daemon import client, pidfile, protocol
from driftctl.daemon.launch import launch
from driftctl.model.daemon_status import DaemonStatus
from driftctl.storage.error_log import log_error
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_POLL_INTERVAL = 0.01
_START_TIMEOUT, _STOP_TIMEOUT = 120.0, 5.0


def require_allowed() -> None:
    if not protocol.is_allowed():
        raise DriftError("DRIFTCTL_DAEMON=0 forbids the daemon. Unset it to start one.")


def status(location: Location) -> DaemonStatus:
    for address in _addresses(location):
        if os.path.exists(address) and (reply := client.send_request(address, {})):
            return DaemonStatus(reply["pid"], address, reply["why_scanning"], True, reply["is_reader_starting"])
        if owner := pidfile.read_owner(address):
            return DaemonStatus(owner[0], address, is_ready=False)
    return DaemonStatus()


def start(location: Location) -> DaemonStatus:
    """Start the daemon unless it is running, and wait until it answers."""
    require_allowed()
    deadline, child = time.monotonic() + _START_TIMEOUT, None
    with tempfile.TemporaryFile() as errors:
        while not ((daemon := status(location)).pid and daemon.is_ready and not daemon.is_reader_starting):
            if not child and not daemon.pid:
                child = launch(location, stderr=errors.fileno())
            elif child and not daemon.pid and child.poll() is not None:
                errors.seek(0)
                reason = errors.read().decode(errors="replace").strip().removeprefix("driftctl: ")
                raise DriftError(f"The daemon did not start. {reason}".strip())
            if time.monotonic() > deadline:
                raise DriftError(f"The daemon was not ready after {_START_TIMEOUT:g} s. Try `driftctl daemon stop`.")
            time.sleep(_POLL_INTERVAL)
    return daemon


def start_in_background(location: Location) -> None:
    """Start a daemon from a long-lived process, and reap it. A daemon only saves time, so a failure is logged."""
    try:
        if child := launch(location):
            threading.Thread(target=child.wait, daemon=True).start()
    except Exception as error:
        log_error(location.root, error)


def stop(location: Location) -> int | None:
    """Stop every daemon of the store and wait for it to exit. Return the pid of one that was running."""
    stopped = None
    for address in _addresses(location):
        if owner := pidfile.read_owner(address):
            with suppress(FileNotFoundError), open(pidfile.pidfile_path(address), "rb") as file:
                for number in (signal.SIGTERM, signal.SIGKILL):
                    pidfile.send_signal(address, number)
                    if pidfile.wait_for_unlock(file.fileno(), _STOP_TIMEOUT):
                        break
            pidfile.remove_files(address)
            stopped = owner[0]
    return stopped


def _addresses(location: Location) -> list[str]:
    """Return the addresses of the store's live daemons. A project's own store may also be named with --store."""
    addresses = []
    for directory in (location.store, location.root):
        with suppress(OSError):
            address = protocol.socket_path(str(directory))
            if (owner := pidfile.read_owner(address)) and owner[1] == str(location.store):
                addresses.append(address)
    return addresses

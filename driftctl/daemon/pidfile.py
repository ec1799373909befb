"""The daemon's pid file, which it keeps locked, and killing a daemon that does not answer."""

import fcntl
import os
import sys
import time
from contextlib import ExitStack, suppress


def pidfile_path(address: str) -> str:
    return address.removesuffix(".sock") + ".pid"


def read_owner(address: str) -> tuple[int, str] | None:
    """Return the pid and the store of the daemon if one is alive. It may not be listening yet."""
    try:
        with open(pidfile_path(address), "rb") as file:
            if is_unlocked(file.fileno()):
                return None
            pid, _, store = file.read().partition(b"\n")
            return int(pid), os.fsdecode(store)
    except (OSError, ValueError):
        return None


def lock_pidfile(address: str) -> int | None:
    """Lock the pid file and return its descriptor, or return None if another process holds the lock."""
    directory = os.path.dirname(address)
    os.makedirs(directory, 0o700, exist_ok=True)
    os.chmod(directory, 0o700)
    with ExitStack() as stack, suppress(BlockingIOError):
        descriptor = os.open(pidfile_path(address), os.O_RDWR | os.O_CREAT, 0o600)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if is_pidfile(descriptor, address):
            os.ftruncate(descriptor, 0)
            return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)  # Above the standard streams, which may be closed.
    return None


def is_pidfile(descriptor: int, address: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(pidfile_path(address)))
    except OSError:
        return False


def write_pidfile(descriptor: int, pid: int, store: str) -> None:
    os.pwrite(descriptor, b"%d\n%s" % (pid, os.fsencode(store)), 0)


def abandon(address: str, *, is_working: bool) -> None:
    """Remove an unresponsive daemon's files, so that it exits when it wakes. Kill it if it could block the caller."""
    import signal  # Every agent hook imports this module.

    if (owner := read_owner(address)) and (is_working or _stays_locked(os.path.join(owner[1], "lock"))):
        send_signal(address, signal.SIGKILL)
    remove_files(address)


def remove_files(address: str) -> None:
    for name in (address, pidfile_path(address)):
        with suppress(OSError):
            os.unlink(name)


def send_signal(address: str, number: int) -> None:
    """Signal the daemon. On Linux, verify the pid first, because it may be from another container."""
    with suppress(OSError):
        if (owner := read_owner(address)) and (sys.platform != "linux" or _has_open(owner[0], pidfile_path(address))):
            os.kill(owner[0], number)


def _has_open(pid: int, path: str) -> bool:
    links = (entry.path for entry in os.scandir(f"/proc/{pid}/fd") if entry.is_symlink())
    return os.path.realpath(path) in map(os.path.realpath, links)


def _stays_locked(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return not wait_for_unlock(file.fileno(), timeout=0.5)
    return False


def wait_for_unlock(descriptor: int, timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not (unlocked := is_unlocked(descriptor)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return unlocked


def is_unlocked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

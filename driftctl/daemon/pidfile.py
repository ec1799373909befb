"""The daemon's pid file, which it keeps locked, and killing a daemon that does not answer."""

import fcntl
import os
import sys
import time
from contextlib import ExitStack, suppress

TERMINATE, KILL = 15, 9


def pidfile_path(address: str) -> str:
    return address.removesuffix(".sock") + ".pid"


def holder(address: str) -> tuple[int, str] | None:
    """The process id and the store of the daemon, if one is alive. It may not be listening yet."""
    try:
        with open(pidfile_path(address), "rb") as card:
            if is_free(card.fileno()):
                return None
            pid, _, store = card.read().partition(b"\n")
            return int(pid), os.fsdecode(store)
    except (OSError, ValueError):
        return None


def lock_pidfile(address: str) -> int | None:
    """Its file descriptor, or None if another process has it."""
    folder = os.path.dirname(address)
    os.makedirs(folder, 0o700, exist_ok=True)
    os.chmod(folder, 0o700)
    with ExitStack() as stack, suppress(BlockingIOError):
        opened = os.open(pidfile_path(address), os.O_RDWR | os.O_CREAT, 0o600)
        stack.callback(os.close, opened)
        fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if is_card(opened, address):
            os.ftruncate(opened, 0)
            return fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, 3)  # Above the standard streams, which may be closed.
    return None


def is_card(descriptor: int, address: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(pidfile_path(address)))
    except OSError:
        return False


def write_pidfile(card: int, pid: int, store: str) -> None:
    os.pwrite(card, b"%d\n%s" % (pid, os.fsencode(store)), 0)


def abandon(address: str, *, is_at_work: bool) -> None:
    """For a daemon that does not answer. It leaves when it wakes to find its socket gone, and owns no data."""
    if (found := holder(address)) and (is_at_work or _stays_locked(os.path.join(found[1], "lock"))):
        signal(address, KILL)
    forget(address)


def forget(address: str) -> None:
    for name in (address, pidfile_path(address)):
        try:
            os.unlink(name)
        except OSError:
            continue


def signal(address: str, number: int) -> None:
    """From another container, the id on the card could be anyone's."""
    if found := holder(address):
        try:
            if sys.platform != "linux" or _has_open(found[0], pidfile_path(address)):
                os.kill(found[0], number)
        except OSError:
            return


def _has_open(pid: int, file: str) -> bool:
    return any(
        os.path.realpath(it.path) == os.path.realpath(file) for it in os.scandir(f"/proc/{pid}/fd") if it.is_symlink()
    )


def _stays_locked(file: str) -> bool:
    try:
        with open(file, "rb") as lock:
            for _ in range(10):
                if is_free(lock.fileno()):
                    return False
                time.sleep(0.05)
    except OSError:
        return False
    return True


def is_free(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

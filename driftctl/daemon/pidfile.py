"""Starting a daemon, and giving up on one. A daemon holds a lock on its card, a file that says who it is."""

import fcntl
import os
import sys
import time

from driftctl.daemon import protocol

TERMINATE, KILL = 15, 9
HANDED_CARD = 3
"""The file descriptor on which a daemon is given its card, already locked."""
_PASSED_ON = ("PATH", "HOME", "LANG", "LC_", "XDG_", "GIT_CONFIG_", "DRIFTCTL_", "TMPDIR", "LD_LIBRARY_PATH")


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
    opened = os.open(pidfile_path(address), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not is_card(opened, address):
            return None
        os.ftruncate(opened, 0)
        return fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, HANDED_CARD + 1)
    except BlockingIOError:
        return None
    finally:
        os.close(opened)


def is_card(descriptor: int, address: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(pidfile_path(address)))
    except OSError:
        return False


def write_pidfile(card: int, pid: int, store: str) -> None:
    os.pwrite(card, b"%d\n%s" % (pid, os.fsencode(store)), 0)


def launch(root: str, store: str, *, is_named: bool, errors: int | None = None) -> int | None:
    """Does not wait. Returns the new process's id, or None if there is one already or none may be started.

    The card is taken here, so that a daemon can be found and stopped from its first moment, and no second one starts.
    """
    if not protocol.is_allowed() or holder(address := protocol.socket_for(store if is_named else root)):
        return None
    if (card := lock_pidfile(address)) is None:
        return None
    try:
        child = _spawn(("--repo", root, *(("--store", store) if is_named else ())), card, errors)
        write_pidfile(card, child, store)
    finally:
        os.close(card)
    return child


def _spawn(where: tuple[str, ...], card: int, errors: int | None) -> int:
    # An agent's hook has its keys in the environment, and a process that stays has no need of them.
    kept = (*_PASSED_ON, *(() if sys.flags.ignore_environment else ("PYTHON",)))
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    command = [sys.executable, "-P", "-m", "driftctl", "daemon", "start", "--foreground", *where]
    streams: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, it, os.devnull, os.O_RDWR, 0) for it in range(3)]
    streams += [] if errors is None else [(os.POSIX_SPAWN_DUP2, errors, 2)]
    streams += [(os.POSIX_SPAWN_CLOSE, it) for it in _inherited()]
    streams += [(os.POSIX_SPAWN_DUP2, card, HANDED_CARD)]
    return os.posix_spawn(sys.executable, command, environment, file_actions=streams, setsid=True)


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


def _inherited() -> list[int]:
    """A client waits for the end of every pipe that it gave its hook."""
    found = []
    for descriptor in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
        try:
            found += [descriptor] if descriptor > 2 and os.get_inheritable(descriptor) else []
        except OSError:
            continue
    return found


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

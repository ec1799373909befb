"""Running the user's command as if driftctl were not there, while keeping the end of what it prints."""

import errno
import fcntl
import os
import select
import shutil
import signal
import subprocess
import termios
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftctl.system.paths import decode

NOT_RUNNABLE, NOT_FOUND = 126, 127
KEPT_BYTES = 1 << 18
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_POLL = 0.05
_LAST_READS = 64
"""After the command ends. They empty any pipe, and a chatty process left in the background cannot keep us."""
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@dataclass(frozen=True)
class ProcessResult:
    exit_status: int
    """As a shell gives it."""
    output: str = ""
    """The end of both streams."""
    refusal: str | None = None
    """Why it could not be started."""


def start(argv: Sequence[str], folder: Path | None, **options: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(argv, cwd=folder, **options)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A shell runs a script that has no `#!` line itself.
    return subprocess.Popen(["/bin/sh", "-c", '"$@"', "sh", *argv], cwd=folder, **options)


def refused(name: str, error: OSError) -> ProcessResult:
    if isinstance(error, (FileNotFoundError, NotADirectoryError)) or not name:
        hint = ". For a line of shell, use `sh -c`" if " " in name else ""
        return ProcessResult(NOT_FOUND, refusal=f"{name}: command not found{hint}")
    return ProcessResult(NOT_RUNNABLE, refusal=f"{name}: {error.strerror}")


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


@contextmanager
def handling(numbers: Sequence[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""
    former = {it: signal.signal(it, handler) for it in numbers if signal.getsignal(it) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, old in former.items():
            signal.signal(number, old)


def run_in_new_session(argv: Sequence[str], folder: Path, **options: Any) -> int:
    """In a session of its own, all of which ends with it. An interruption ends it too, and is raised after."""
    # Raised at once, an interruption could fall between the fork and our knowing the child, or just before a wait.
    heard: list[int] = []
    with handling((signal.SIGINT, *ENDING_SIGNALS), lambda number, frame: heard.append(number)):
        child = start(argv, folder, start_new_session=True, **options)
        while not heard and child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    if heard:
        raise KeyboardInterrupt
    return shell_status(child.returncode)


def pass_through(argv: Sequence[str], folder: Path | None, *, stdout: int, reads_terminal: bool) -> ProcessResult:
    """`stdout` is the descriptor that the command's stdout goes to.

    A terminal is handed over as it is, since editors and pagers set its modes. With `reads_terminal`, a second
    terminal stands in front of it, so that a runner's summary can be read.
    """
    relay = _Relay(reads_terminal)
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if number == signal.SIGWINCH:
            relay.resize()
        elif not child:
            early.append(number)
        elif number not in _FROM_KEYBOARD or not _is_in_foreground():  # Else the terminal has sent it to both.
            child.send_signal(number)

    with handling((*_PASSED_ON, signal.SIGWINCH), pass_on):
        out = relay.inlet(stdout)
        # One pipe for both keeps their order.
        errors = out if os.path.sameopenfile(stdout, 2) else relay.inlet(2)
        environment = (os.environ | {"PWD": str(folder)}) if folder else None
        try:
            child = start(argv, folder, stdout=out, stderr=errors, env=environment, close_fds=False)
        except OSError as error:
            return refused(argv[0], error)
        finally:
            for descriptor in {out, errors} - {stdout, 2}:
                os.close(descriptor)
        for number in early:
            child.send_signal(number)
        relay.copy_while(child)
        return ProcessResult(shell_status(child.wait()), relay.kept())


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


class _Relay:
    def __init__(self, reads_terminal: bool) -> None:
        self._reads_terminal = reads_terminal
        self._targets: dict[int, int] = {}
        self._kept: Mapping[int, bytearray] = {1: bytearray(), 2: bytearray()}

    def inlet(self, target: int) -> int:
        """What the command writes to, in place of the target."""
        if not os.isatty(target):
            source, inlet = os.pipe()
        elif self._reads_terminal:
            source, inlet = os.openpty()
            modes = termios.tcgetattr(inlet)
            modes[1] &= ~termios.OPOST  # The real terminal turns line ends round, and once is enough.
            termios.tcsetattr(inlet, termios.TCSANOW, modes)
        else:
            return target
        self._targets[source] = target
        self.resize()
        return inlet

    def resize(self) -> None:
        for source, target in self._targets.items():
            with suppress(OSError):
                fcntl.ioctl(source, termios.TIOCSWINSZ, fcntl.ioctl(target, termios.TIOCGWINSZ, bytes(8)))

    def copy_while(self, child: subprocess.Popen[bytes]) -> None:
        while self._targets and child.poll() is None:
            self._copy(_POLL)
        for _ in range(_LAST_READS):
            if not self._targets or not self._copy(0):
                break
        # Something that the command left running still writes here, and would die of a closed pipe.
        for source, target in self._targets.items():
            with suppress(OSError):
                cat = shutil.which("cat", path=os.defpath) or "cat"
                subprocess.Popen([cat], stdin=source, stdout=target, stderr=subprocess.DEVNULL)

    def kept(self) -> str:
        """stdout last, since that is where most runners sum up."""
        return "\n".join(decode(bytes(self._kept[target])) for target in (2, 1) if self._kept[target])

    def _copy(self, timeout: float) -> bool:
        ready = select.select(list(self._targets), [], [], timeout)[0]
        for source in ready:
            target = self._targets[source]
            try:
                chunk = os.read(source, 1 << 16)
                self._kept[target].extend(chunk)
                del self._kept[target][:-KEPT_BYTES]
                _write_all(target, chunk)
            except OSError:  # The end of a terminal, or our reader has gone: the command then meets a closed pipe too.
                chunk = b""
            if not chunk:
                del self._targets[source]
                os.close(source)
        return bool(ready)


def _write_all(target: int, chunk: bytes) -> None:
    while chunk:
        try:
            chunk = chunk[os.write(target, chunk) :]
        except BlockingIOError:
            select.select([], [target], [])

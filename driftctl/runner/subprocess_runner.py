"""Runs the user's command transparently, and keeps the end of its output."""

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
MAX_OUTPUT_BYTES = 1 << 18
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_POLL_SECONDS = 0.05
_MAX_FINAL_READS = 64
"""The reads after the command exits: enough to drain a pipe, but finite in case a background process keeps writing."""
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED_SIGNALS = (*_KEYBOARD_SIGNALS, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@dataclass(frozen=True)
class ProcessResult:
    exit_status: int
    """The status as a shell reports it, so 128 + N for signal N."""
    output: str = ""
    """The end of both streams."""
    start_error: str | None = None
    """Why the command could not be started."""


def start(argv: Sequence[str], folder: Path | None, **options: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(argv, cwd=folder, **options)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # Run a script without a `#!` line through sh, as a shell would.
    return subprocess.Popen(["/bin/sh", "-c", '"$@"', "sh", *argv], cwd=folder, **options)


def start_failure(name: str, error: OSError) -> ProcessResult:
    if isinstance(error, (FileNotFoundError, NotADirectoryError)) or not name:
        hint = ". For a line of shell, use `sh -c`" if " " in name else ""
        return ProcessResult(NOT_FOUND, start_error=f"{name}: command not found{hint}")
    return ProcessResult(NOT_RUNNABLE, start_error=f"{name}: {error.strerror}")


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


@contextmanager
def signal_handler(numbers: Sequence[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Handle the signals within the block. A signal that is ignored, as under `nohup`, stays ignored."""
    previous = {it: signal.signal(it, handler) for it in numbers if signal.getsignal(it) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def run_in_new_session(argv: Sequence[str], folder: Path, **options: Any) -> int:
    """Run the command, then kill its whole process group. After a signal, kill it and raise KeyboardInterrupt."""
    # Signals are only noted, because an exception right after the fork or just before a wait would orphan the child.
    received: list[int] = []
    with signal_handler((signal.SIGINT, *STOP_SIGNALS), lambda number, frame: received.append(number)):
        child = start(argv, folder, start_new_session=True, **options)
        while not received and child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    if received:
        raise KeyboardInterrupt
    return shell_status(child.returncode)


def pass_through(argv: Sequence[str], folder: Path | None, *, stdout: int, reads_terminal: bool) -> ProcessResult:
    """Run the command and relay its output. Its stdout goes to the descriptor `stdout`.

    A terminal is passed on directly, because editors and pagers set its modes. With `reads_terminal`, a
    pseudo-terminal is put in between, so that a test runner's summary can be read.
    """
    relay = _Relay(reads_terminal)
    child: subprocess.Popen[bytes] | None = None
    pending: list[int] = []

    def forward_signal(number: int, frame: object) -> None:
        if number == signal.SIGWINCH:
            relay.resize()
        elif not child:
            pending.append(number)
        elif number not in _KEYBOARD_SIGNALS or not _is_in_foreground():  # Otherwise the child got it too.
            child.send_signal(number)

    with signal_handler((*_FORWARDED_SIGNALS, signal.SIGWINCH), forward_signal):
        out = relay.open_for(stdout)
        # One pipe for both keeps their order.
        errors = out if os.path.sameopenfile(stdout, 2) else relay.open_for(2)
        environment = (os.environ | {"PWD": str(folder)}) if folder else None
        try:
            child = start(argv, folder, stdout=out, stderr=errors, env=environment, close_fds=False)
        except OSError as error:
            return start_failure(argv[0], error)
        finally:
            for descriptor in {out, errors} - {stdout, 2}:
                os.close(descriptor)
        for number in pending:
            child.send_signal(number)
        relay.copy_while(child)
        return ProcessResult(shell_status(child.wait()), relay.output())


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
        self._tails: Mapping[int, bytearray] = {1: bytearray(), 2: bytearray()}

    def open_for(self, target: int) -> int:
        """Return the descriptor that the command writes to in place of `target`."""
        if not os.isatty(target):
            source, writer = os.pipe()
        elif self._reads_terminal:
            source, writer = os.openpty()
            modes = termios.tcgetattr(writer)
            modes[1] &= ~termios.OPOST  # The real terminal already converts line endings.
            termios.tcsetattr(writer, termios.TCSANOW, modes)
        else:
            return target
        self._targets[source] = target
        self.resize()
        return writer

    def resize(self) -> None:
        for source, target in self._targets.items():
            with suppress(OSError):
                fcntl.ioctl(source, termios.TIOCSWINSZ, fcntl.ioctl(target, termios.TIOCGWINSZ, bytes(8)))

    def copy_while(self, child: subprocess.Popen[bytes]) -> None:
        while self._targets and child.poll() is None:
            self._copy(_POLL_SECONDS)
        for _ in range(_MAX_FINAL_READS):
            if not self._targets or not self._copy(0):
                break
        # A background process may still write here, and a closed pipe would kill it, so `cat` takes over.
        for source, target in self._targets.items():
            with suppress(OSError):
                cat = shutil.which("cat", path=os.defpath) or "cat"
                subprocess.Popen([cat], stdin=source, stdout=target, stderr=subprocess.DEVNULL)

    def output(self) -> str:
        """Return the saved output with stdout last, because most test runners print their summary there."""
        return "\n".join(decode(bytes(self._tails[target])) for target in (2, 1) if self._tails[target])

    def _copy(self, timeout: float) -> bool:
        ready = select.select(list(self._targets), [], [], timeout)[0]
        for source in ready:
            target = self._targets[source]
            try:
                chunk = os.read(source, 1 << 16)
                self._tails[target].extend(chunk)
                del self._tails[target][:-MAX_OUTPUT_BYTES]
                _write_all(target, chunk)
            except OSError:  # The terminal has closed, or our reader has. Close the command's pipe too.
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

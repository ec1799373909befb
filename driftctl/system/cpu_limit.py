"""Stopping a computation, wherever it is, once it has used too much CPU time."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_is_armed = False


class OutOfTime(BaseException):
    """Like an interrupt, it is not caught by `except Exception`."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block after that long. The block must be safe to interrupt, as by Ctrl-C.

    There is no limit outside the main thread, or in a program that uses the timer's signal itself.
    """
    global _is_armed
    is_free = signal.getsignal(signal.SIGVTALRM) in (signal.SIG_DFL, _interrupt)
    if not is_free or threading.current_thread() is not threading.main_thread():
        yield
        return
    if seconds <= 0:
        raise OutOfTime
    signal.signal(signal.SIGVTALRM, _interrupt)  # Never removed: a late signal would end the process.
    try:
        _is_armed = True
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        yield
    finally:
        _is_armed = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _interrupt(*_: object) -> None:
    if _is_armed:
        raise OutOfTime

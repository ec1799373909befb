"""A result that is worked out again, in a thread of its own, when what it rests on has changed."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from driftctl.system.errors import DriftError

T = TypeVar("T")

_RETRY = 5.0
_REST = 9
"""A reading rests this many times as long as it took, so a long history takes a tenth of a core at most."""


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike a pool's, this thread is not waited for at exit, and stuck ones cannot leave the rest without any."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def explain(error: Exception) -> str:
    if isinstance(error, DriftError | OSError):
        return " ".join(str(error).split())
    return f"A fault in driftctl itself: {error!r}"


class BackgroundValue(Generic[T]):
    """After a failure it keeps its last value, says what went wrong, and tries again."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.value: T | None = None
        self.problem: str | None = None
        self.task: asyncio.Task[None] | None = None
        self.is_behind = True
        """It has been asked for what it has not begun to read."""
        self._on_change = on_change
        self._stamp: object = None
        self._rests_until = 0.0

    def refresh(self, stamp: object, work: Callable[[], T]) -> None:
        """The stamp must be taken first, so that a change during the work is seen next time."""
        self.is_behind = stamp != self._stamp
        if self.is_behind and not self.task and time.monotonic() >= self._rests_until:
            self._stamp, self.is_behind = stamp, False
            self.task = asyncio.create_task(self._read(work))

    def expire(self) -> None:
        self._stamp, self._rests_until, self.is_behind = None, 0.0, True

    async def _read(self, work: Callable[[], T]) -> None:
        def timed() -> tuple[T, float]:
            return work(), time.thread_time()

        try:
            self.value, seconds = await in_thread(timed)
            self.problem, rest = None, seconds * _REST
        except Exception as error:
            self.problem, rest, self._stamp = explain(error), _RETRY, None
        is_expired = self._stamp is None and not self.problem
        self.task, self._rests_until = None, 0.0 if is_expired else time.monotonic() + rest
        self._on_change()

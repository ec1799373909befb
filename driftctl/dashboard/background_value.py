"""A value that is recomputed in a background thread when its inputs change."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from driftctl.system.errors import DriftError

T = TypeVar("T")

_RETRY_DELAY = 5.0
_COOLDOWN_FACTOR = 9
"""The pause after a computation, as a multiple of its CPU time. A long history then uses at most 10% of a core."""


async def run_in_thread(work: Callable[[], T]) -> T:
    """Run work in a new daemon thread. A pool would delay the exit, and stuck jobs could use up its threads."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def error_text(error: Exception) -> str:
    if isinstance(error, DriftError | OSError):
        return " ".join(str(error).split())
    return f"Internal error: {error!r}"


class BackgroundValue(Generic[T]):
    """After a failure it keeps its last value, sets `error`, and retries."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.value: T | None = None
        self.error: str | None = None
        self.task: asyncio.Task[None] | None = None
        self.is_stale = True
        """A refresh is due but has not started."""
        self._on_change = on_change
        self._stamp: object = None
        self._cooldown_until = 0.0

    def refresh(self, stamp: object, work: Callable[[], T]) -> None:
        """Recompute if the stamp has changed. Take the stamp first, so that a change during the work is noticed."""
        self.is_stale = stamp != self._stamp
        if self.is_stale and not self.task and time.monotonic() >= self._cooldown_until:
            self._stamp, self.is_stale = stamp, False
            self.task = asyncio.create_task(self._compute(work))

    def expire(self) -> None:
        self._stamp, self._cooldown_until, self.is_stale = None, 0.0, True

    async def _compute(self, work: Callable[[], T]) -> None:
        try:
            self.value, seconds = await run_in_thread(lambda: (work(), time.thread_time()))
            self.error, cooldown = None, seconds * _COOLDOWN_FACTOR
        except Exception as error:
            self.error, cooldown, self._stamp = error_text(error), _RETRY_DELAY, None
        is_expired = self._stamp is None and not self.error
        self.task, self._cooldown_until = None, 0.0 if is_expired else time.monotonic() + cooldown
        self._on_change()

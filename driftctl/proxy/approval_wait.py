"""Holding a request until the user answers. File I/O runs off the event loop, in case the store's disk hangs."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from driftctl.config.settings import Settings
from driftctl.model.llm_messages import HoldOutcome, HoldReason
from driftctl.proxy.worker_client import ExchangeCopy
from driftctl.storage.approvals import Answer, Hold, is_user_present
from driftctl.storage.location import Location
from driftctl.views.proxy import ProxyLog

T = TypeVar("T")
_POLL_INTERVAL, _DISK_TIMEOUT = 0.05, 0.5


class ApprovalWaiter:
    def __init__(self, location: Location, settings: Settings, log: ProxyLog) -> None:
        self._location = location
        self._settings = settings
        self._log = log
        self._executor = ThreadPoolExecutor(1)
        self._stuck_io: asyncio.Future[Any] | None = None

    async def is_watched(self) -> bool:
        if not self._settings.proxy_hold:
            return False
        if self._settings.proxy_watched or _is_in_foreground():
            return True
        return bool(await self._run_file_io(lambda: is_user_present(self._location)))

    async def wait_for_answer(self, reason: HoldReason, copy: ExchangeCopy) -> HoldOutcome:
        """Hold a call, and report how that ended, even if the client hangs up."""
        hold, outcome = None, HoldOutcome.DROPPED
        try:
            hold = await self._run_file_io(lambda: Hold(self._location, reason, self._settings.proxy_hold))
            outcome = HoldOutcome((hold and await self._wait(hold)) or HoldOutcome.UNANSWERED)
            return outcome
        finally:
            copy.end_hold(reason, hold.call.id if hold else None, outcome)
            if hold:
                self._log.log_released(hold.call, outcome)

    async def _wait(self, hold: Hold) -> Answer | None:
        self._log.log_held(hold.call)
        try:
            while time.time() < hold.call.until and await self._run_file_io(lambda: hold.is_waiting) is not False:
                await asyncio.sleep(_POLL_INTERVAL)
        finally:
            release = self._executor.submit(hold.release)
        return await self._run_file_io(release.result)

    async def _run_file_io(self, work: Callable[[], T]) -> T | None:
        """Return the result, or None if the work fails or times out, or earlier work still hangs."""
        if self._stuck_io and not self._stuck_io.done():
            return None
        future = asyncio.get_running_loop().run_in_executor(self._executor, work)
        await asyncio.wait([future], timeout=_DISK_TIMEOUT)
        if not future.done():
            self._stuck_io = future
        return future.result() if future.done() and not future.exception() else None


def _is_in_foreground() -> bool:
    """Return whether the proxy is a terminal's foreground job, so that the user sees the question."""
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except (OSError, ValueError):
        return False

"""Holding a request until someone answers. The store's files are touched off the loop, in case its disk hangs."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from driftctl.config.settings import Settings
from driftctl.model.llm_messages import HoldReason
from driftctl.storage.approvals import Answer, Hold, is_watched
from driftctl.storage.location import Location
from driftctl.views.proxy import ProxyLog

T = TypeVar("T")
_POLL, _DISK_WAIT = 0.05, 0.5


class ApprovalWaiter:
    def __init__(self, location: Location, settings: Settings, bulletin: ProxyLog) -> None:
        self._location = location
        self._settings = settings
        self._bulletin = bulletin
        self._disk = ThreadPoolExecutor(1)
        self._is_stuck = False

    async def is_watched(self) -> bool:
        if not self._settings.proxy_hold:
            return False
        if self._settings.proxy_watched or _is_in_foreground():
            return True
        return bool(await self._on_disk(lambda: is_watched(self._location)))

    async def answer_to(self, objection: HoldReason) -> Answer | None:
        facts = objection.task, objection.session, objection.reason, objection.finding, self._settings.proxy_hold
        if not (hold := await self._on_disk(lambda: Hold(self._location, *facts, goes_on=not objection.is_limit))):
            return None
        self._bulletin.held(hold.call)
        try:
            while time.time() < hold.call.until and await self._on_disk(lambda: hold.is_waiting) is not False:
                await asyncio.sleep(_POLL)
        except asyncio.CancelledError:
            self._disk.submit(hold.release)
            self._bulletin.released(hold.call, "dropped")
            raise
        releasing = self._disk.submit(hold.release)
        answer = await self._on_disk(releasing.result)
        self._bulletin.released(hold.call, answer or "unanswered")
        return answer

    async def _on_disk(self, work: Callable[[], T]) -> T | None:
        if self._is_stuck:
            return None
        working = asyncio.get_running_loop().run_in_executor(self._disk, work)
        if not (await asyncio.wait([working], timeout=_DISK_WAIT))[0]:
            self._is_stuck = True
            working.add_done_callback(self._come_unstuck)
            return None
        return None if working.exception() else working.result()

    def _come_unstuck(self, _: object) -> None:
        self._is_stuck = False


def _is_in_foreground() -> bool:
    """Of a terminal, where the question is printed."""
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except (OSError, ValueError):
        return False

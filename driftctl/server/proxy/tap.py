"""The copy of one exchange that goes to the worker, and what the worker says of it."""

import asyncio
import time
from typing import TYPE_CHECKING

from driftctl.server.proxy.messages import Answered, Asked, Cleared, Order, Piece, Recorded, Replying, Stopped

if TYPE_CHECKING:
    from driftctl.server.proxy.recorder import Recorder

_BATCH_TIME, _BATCH_SIZE = 0.25, 1 << 16
"""A reply goes to the worker in batches, so that each token does not wake it."""
_HEAD_START = 0.02
"""Seconds for which a request has the processors to itself, unless its reply needs the snapshot sooner."""


class Tap:
    """It must be closed."""

    def __init__(self, recorder: "Recorder", asked: Asked) -> None:
        self._recorder = recorder
        self._number, self.protocol = asked.number, asked.protocol
        self.cleared, self.recorded = asyncio.Event(), asyncio.Event()
        self._clearance = Cleared(asked.number)
        self.stop: str | None = None
        """Why the reply is to be cut off."""
        self._batch = bytearray()
        self._sent_at = time.monotonic()
        self._unsent: list[Order] = [asked]
        self._timer = asyncio.get_running_loop().call_later(_HEAD_START, self._send)
        if asked.is_awaited:
            self._send()
        else:
            self.cleared.set()

    def take(self, report: Cleared | Recorded | Stopped) -> None:
        if isinstance(report, Stopped):
            self.stop = report.reason
        elif isinstance(report, Recorded):
            self.recorded.set()
        elif not self.cleared.is_set():
            self._clearance = report
            self.cleared.set()

    async def clearance(self) -> Cleared:
        await self._recorder.wait_for_clearance(self.cleared)
        return self._clearance

    async def snapshot(self) -> None:
        self._send()
        await self._recorder.wait_for_snapshot(self.recorded)
        self.recorded.set()

    def begin_reply(self, coding: str, *, is_stream: bool) -> None:
        self._unsent.append(Replying(self._number, coding, is_stream))

    def answer(self, *, goes_on: bool) -> None:
        self._send(Answered(self._number, goes_on))

    def copy(self, content: bytes) -> None:
        self._batch += content
        if len(self._batch) > _BATCH_SIZE or time.monotonic() - self._sent_at > _BATCH_TIME:
            self._flush(is_last=False)

    def close(self) -> None:
        self._flush(is_last=True)

    def _flush(self, *, is_last: bool) -> None:
        self._send(Piece(self._number, bytes(self._batch), is_last))
        self._batch, self._sent_at = bytearray(), time.monotonic()

    def _send(self, *orders: Order) -> None:
        self._timer.cancel()
        unsent, self._unsent = self._unsent, []
        for order in (*unsent, *orders):
            self._recorder.send(order)

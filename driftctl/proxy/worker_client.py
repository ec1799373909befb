"""The copy of one exchange that goes to the worker, and what the worker says of it.

The proxy's hold on its worker. Every wait for it is short, and none is repeated while it stays behind.
"""

import asyncio
import pickle
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from driftctl.proxy.ipc import (
    LENGTH,
    Answered,
    Asked,
    Cleared,
    Found,
    Limited,
    Order,
    Piece,
    PreApproved,
    Ready,
    Recorded,
    Replying,
    Report,
    Setup,
    Stopped,
    packed,
)
from driftctl.system.spawn import spawn_self
from driftctl.transcripts.llm_api.protocols import ApiProtocol
from driftctl.views.proxy import ProxyLog

_BATCH_TIME, _BATCH_SIZE = 0.25, 1 << 16
"""A reply goes to the worker in batches, so that each token does not wake it."""
_HEAD_START = 0.02
"""Seconds for which a request has the processors to itself, unless its reply needs the snapshot sooner."""


class Tap:
    """It must be closed."""

    def __init__(self, recorder: "WorkerClient", asked: Asked) -> None:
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


_START_WAIT, _END_WAIT, _RESTART_PAUSE = 15.0, 5.0, 5.0


class WorkerClient:
    def __init__(self, setup: Setup, bulletin: ProxyLog) -> None:
        self._setup = setup
        self._bulletin = bulletin
        self._number = 0
        self._foreseen: bytes | None = None
        self._open: dict[int, Tap] = {}
        self._writer: asyncio.StreamWriter | None = None
        self._ready = asyncio.Event()
        self._is_closing = self._is_behind = self._is_silent = False
        self._is_limited = bool(setup.settings.guard_budget)
        self._keeping = asyncio.create_task(self._keep_worker())

    async def wait_until_ready(self) -> None:
        await _within(self._ready, _START_WAIT)

    async def close(self) -> None:
        """The worker first records what it has been sent."""
        self._is_closing = True
        if self._writer:
            with suppress(OSError):
                self._writer.write_eof()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._keeping, _END_WAIT if self._writer else 0)

    def tap(
        self,
        protocol: ApiProtocol,
        names: Mapping[str, str],
        keys: Sequence[str],
        coding: str,
        body: bytes,
        watched: bool,
    ) -> Tap | None:
        """None if the worker is gone, or has stopped reading."""
        backlog = self._writer.transport.get_write_buffer_size() if self._writer else None
        if backlog is None or backlog > self._setup.settings.limits_proxy_request:
            return None
        is_in_doubt = (watched or self._is_limited) and not (self._foreseen and body.rfind(self._foreseen) >= 0)
        is_awaited = is_in_doubt or self._setup.wants_brief
        number = self._number = self._number + 1
        self._foreseen = None
        asked = Asked(number, protocol, names, keys, coding, body, watched, is_awaited, self._is_behind)
        self._open[number] = Tap(self, asked)
        return self._open[number]

    def send(self, order: Order) -> None:
        if isinstance(order, Piece) and order.is_last:
            self._open.pop(order.number, None)
        if self._writer and not self._writer.is_closing() and not self._is_closing:
            self._writer.write(packed(order))

    async def wait_for_clearance(self, cleared: asyncio.Event) -> None:
        """While the store is behind, the worker answers without it, unless it is stuck itself."""
        was_behind = self._is_behind
        if not self._is_silent and not await _within(cleared, self._setup.settings.proxy_store_wait):
            self._is_behind, self._is_silent = True, was_behind

    async def wait_for_snapshot(self, recorded: asyncio.Event) -> None:
        if not self._is_behind and not await _within(recorded, self._setup.settings.proxy_store_wait):
            self._is_behind = True

    async def _keep_worker(self) -> None:
        while True:
            with suppress(OSError, asyncio.IncompleteReadError):
                await self._run_worker()
            if self._is_closing:
                return
            self._bulletin.warn("The process that records has ended. Traffic goes on, and another will be started.")
            await asyncio.sleep(_RESTART_PAUSE)

    async def _run_worker(self) -> None:
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        reader, writer = await asyncio.open_connection(sock=ours)
        process = None
        try:
            with theirs:  # A session of its own keeps Ctrl-C from it, so that it can finish.
                process = spawn_self(module="driftctl.proxy.worker.main", stdin=theirs.fileno(), detached=True)
            writer.write(packed(self._setup))
            self._writer, self._is_behind, self._is_silent = writer, False, False
            self._is_limited = bool(self._setup.settings.guard_budget)
            while True:
                (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                self._take(pickle.loads(await reader.readexactly(length)))
        finally:
            self._writer = None
            writer.transport.abort()
            for waiting in (self._ready, *(it for tap in self._open.values() for it in (tap.cleared, tap.recorded))):
                waiting.set()
            if process:
                process.kill()
                await asyncio.to_thread(process.wait)

    def _take(self, report: Report) -> None:
        self._is_silent = False
        if isinstance(report, Ready):
            self._ready.set()
        elif isinstance(report, PreApproved):
            self._foreseen = report.call if report.number == self._number else None
        elif isinstance(report, Limited):
            self._is_limited = report.is_on
        elif isinstance(report, Found):
            self._bulletin.found(report.findings)
        else:
            if isinstance(report, Recorded):
                self._is_behind = bool(report.fault)
                if report.fault:
                    self._bulletin.warn(f"{report.fault}\nTraffic goes on, but a request was not recorded.")
            if tap := self._open.get(report.number):
                tap.take(report)


async def _within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()

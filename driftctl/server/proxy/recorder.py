"""The proxy's hold on its worker. Every wait for it is short, and none is repeated while it stays behind."""

import asyncio
import pickle
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from driftctl.server.proxy.messages import (
    LENGTH,
    Asked,
    Foreseen,
    Found,
    Limited,
    Order,
    Piece,
    Ready,
    Recorded,
    Report,
    Setup,
    packed,
)
from driftctl.server.proxy.tap import Tap
from driftctl.transcripts.protocols import Protocol
from driftctl.views.proxying import Bulletin

_START_WAIT, _END_WAIT, _RESTART_PAUSE = 15.0, 5.0, 5.0


class Recorder:
    def __init__(self, setup: Setup, bulletin: Bulletin) -> None:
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
        self, protocol: Protocol, names: Mapping[str, str], keys: Sequence[str], coding: str, body: bytes, watched: bool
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
                command = [sys.executable, "-P", "-m", "driftctl.server.proxy.worker"]
                given, quiet = theirs.fileno(), subprocess.DEVNULL
                process = subprocess.Popen(command, stdin=given, stdout=quiet, stderr=quiet, start_new_session=True)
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
        elif isinstance(report, Foreseen):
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

"""The proxy's side of the worker process. Every wait has a short timeout, and is skipped while the worker is behind."""

import asyncio
import pickle
import socket
import time
from contextlib import suppress

from aiohttp import web

from driftctl.model.llm_messages import HoldOutcome, HoldReason
from driftctl.proxy import headers, ipc
from driftctl.system.spawn import spawn_self
from driftctl.transcripts.llm_api.protocols import ApiProtocol, is_compaction
from driftctl.views.proxy import ProxyLog

_BATCH_SECONDS, _BATCH_BYTES = 0.25, 1 << 16
"""A reply goes to the worker in batches, so that each token does not wake it."""
_SEND_DELAY = 0.02
"""Seconds before the worker gets a request that nothing waits for, so that forwarding has the CPU first."""
_START_TIMEOUT, _STOP_TIMEOUT, _RESTART_DELAY = 15.0, 5.0, 5.0


class ExchangeCopy:
    """Copies one request and its reply to the worker, and holds the worker's answers. It must be closed."""

    def __init__(self, worker: "WorkerClient", request: ipc.RequestReceived) -> None:
        self._worker = worker
        self._number, self.protocol = request.number, request.protocol
        self.cleared, self.recorded = asyncio.Event(), asyncio.Event()
        self.clearance = ipc.Cleared(request.number)
        self.stop_reason: str | None = None
        self._batch = bytearray()
        self._sent_at = time.monotonic()
        self._unsent: list[ipc.ProxyMessage] = [request]
        self._timer = asyncio.get_running_loop().call_later(_SEND_DELAY, self._send)
        if request.is_awaited:
            self._send()
        else:
            self.cleared.set()

    async def wait_for_snapshot(self) -> None:
        self._send()
        await self._worker.wait_for_snapshot(self.recorded)
        self.recorded.set()

    def begin_reply(self, encoding: str, *, is_stream: bool) -> None:
        self._unsent.append(ipc.ReplyStarted(self._number, encoding, is_stream))

    async def check_reply(self) -> HoldReason | None:
        """Send the end of a reply that the client has not seen, and return why it must be held, if it must."""
        await self.wait_for_snapshot()
        self.cleared.clear()
        self.clearance = ipc.Cleared(self._number)
        self._flush(is_last=True, is_awaited=True)
        await self._worker.wait_for_clearance(self.cleared)
        return self.clearance.hold_reason

    def end_hold(self, reason: HoldReason, call_id: str | None, outcome: HoldOutcome) -> None:
        self._send(ipc.HoldEnded(self._number, reason, call_id, outcome))

    def add_chunk(self, content: bytes) -> None:
        self._batch += content
        if len(self._batch) > _BATCH_BYTES or time.monotonic() - self._sent_at > _BATCH_SECONDS:
            self._flush(is_last=False)

    def close(self) -> None:
        self._flush(is_last=True)
        self._worker.forget(self._number)

    def _flush(self, *, is_last: bool, is_awaited: bool = False) -> None:
        self._send(ipc.ReplyChunk(self._number, bytes(self._batch), is_last, is_awaited))
        self._batch, self._sent_at = bytearray(), time.monotonic()

    def _send(self, *messages: ipc.ProxyMessage) -> None:
        self._timer.cancel()
        unsent, self._unsent = self._unsent, []
        for message in (*unsent, *messages):
            self._worker.send(message)


class WorkerClient:
    def __init__(self, setup: ipc.Setup, log: ProxyLog) -> None:
        self._setup = setup
        self._log = log
        self._number = 0
        self._preapproved_call: bytes | None = None
        self._exchanges: dict[int, ExchangeCopy] = {}
        self._writer: asyncio.StreamWriter | None = None
        self._ready = asyncio.Event()
        self._is_closing = self._is_store_behind = self._is_unresponsive = False
        self._is_limited = bool(setup.settings.guard_budget)
        self._supervisor = asyncio.create_task(self._supervise())

    async def wait_until_ready(self) -> None:
        await _wait_for(self._ready, _START_TIMEOUT)

    async def close(self) -> None:
        """Stop the worker once it has recorded what it was sent."""
        self._is_closing = True
        if self._writer:
            with suppress(OSError):
                self._writer.write_eof()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._supervisor, _STOP_TIMEOUT if self._writer else 0)

    def start_copy(self, api: ApiProtocol, request: web.Request, body: bytes, is_watched: bool) -> ExchangeCopy | None:
        """Start copying an exchange. Return None if the worker has exited or has stopped reading."""
        backlog = self._writer.transport.get_write_buffer_size() if self._writer else None
        if backlog is None or backlog > self._setup.settings.limits_proxy_request:
            return None
        is_preapproved = self._preapproved_call and body.rfind(self._preapproved_call) >= 0
        is_awaited = self._setup.wants_brief or ((is_watched or self._is_limited) and not is_preapproved)
        number = self._number = self._number + 1
        self._preapproved_call = None
        names, keys = headers.identity_headers(request), headers.credentials(request)
        encoding, is_behind = headers.content_encoding(request.headers), self._is_store_behind
        flags = is_watched, is_awaited, is_behind, is_compaction(request.path)
        message = ipc.RequestReceived(number, api, names, keys, encoding, body, *flags)
        self._exchanges[number] = ExchangeCopy(self, message)
        return self._exchanges[number]

    def forget(self, number: int) -> None:
        del self._exchanges[number]

    def send(self, message: ipc.ProxyMessage) -> None:
        if self._writer and not self._writer.is_closing() and not self._is_closing:
            self._writer.write(ipc.pack(message))

    async def wait_for_clearance(self, cleared: asyncio.Event) -> None:
        """Wait even if the store is behind, since the worker then answers without it, but not if the worker hangs."""
        was_behind = self._is_store_behind
        if not self._is_unresponsive and not await _wait_for(cleared, self._setup.settings.proxy_store_wait):
            self._is_store_behind, self._is_unresponsive = True, was_behind

    async def wait_for_snapshot(self, recorded: asyncio.Event) -> None:
        if not self._is_store_behind and not await _wait_for(recorded, self._setup.settings.proxy_store_wait):
            self._is_store_behind = True

    async def _supervise(self) -> None:
        while True:
            with suppress(OSError, asyncio.IncompleteReadError):
                await self._run_worker()
            if self._is_closing:
                return
            self._log.warn("The recording process exited and will be restarted. Requests are still forwarded.")
            await asyncio.sleep(_RESTART_DELAY)

    async def _run_worker(self) -> None:
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        reader, writer = await asyncio.open_connection(sock=ours)
        process = None
        try:
            with theirs:  # It is detached so that Ctrl-C does not stop it before it has finished.
                process = spawn_self(module="driftctl.proxy.worker.main", stdin=theirs.fileno(), detached=True)
            writer.write(ipc.pack(self._setup))
            self._writer, self._is_store_behind, self._is_unresponsive = writer, False, False
            self._is_limited = bool(self._setup.settings.guard_budget)
            while True:
                (length,) = ipc.LENGTH.unpack(await reader.readexactly(ipc.LENGTH.size))
                self._handle(pickle.loads(await reader.readexactly(length)))
        finally:
            self._writer = None
            writer.transport.abort()
            self._ready.set()
            for copy in self._exchanges.values():
                copy.cleared.set()
                copy.recorded.set()
            if process:
                process.kill()
                await asyncio.to_thread(process.wait)

    def _handle(self, message: ipc.WorkerMessage) -> None:
        self._is_unresponsive = False
        match message:
            case ipc.Ready():
                self._ready.set()
            case ipc.Cleared(number) if (copy := self._exchanges.get(number)) and not copy.cleared.is_set():
                copy.clearance = message
                copy.cleared.set()
            case ipc.Recorded(number, error):
                self._is_store_behind = bool(error)
                if error:
                    self._log.warn(f"{error}\nA request was forwarded but not recorded.")
                if copy := self._exchanges.get(number):
                    copy.recorded.set()
            case ipc.Stopped(number, reason) if copy := self._exchanges.get(number):
                copy.stop_reason = reason
            case ipc.PreApproved(number, call_id):
                self._preapproved_call = call_id if number == self._number else None
            case ipc.BrakeChanged(is_on):
                self._is_limited = is_on
            case ipc.NewFindings(findings):
                self._log.log_findings(findings)


async def _wait_for(event: asyncio.Event, timeout: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    return event.is_set()

"""The proxy's worker process. It keeps the project open, and exits when the socket on its stdin closes."""

import gc
import os
import pickle
import queue
import socket
import sys
import threading
from contextlib import closing, suppress
from typing import Any, BinaryIO

import driftctl.guard.brief_text
import driftctl.record.snapshot  # noqa: F401 (So that the first request does not wait for these imports.)
from driftctl.maintenance.idle import IdleWorker
from driftctl.model.calls import Usage
from driftctl.notify.trigger import notify_after
from driftctl.proxy.ipc import LENGTH, Ready, Setup, WorkerMessage, pack
from driftctl.proxy.worker.parser import ExchangeParser, Job
from driftctl.storage import error_log
from driftctl.transcripts.pricing import Prices

_MAX_QUEUED_JOBS = 5000


class _Worker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._input = channel.makefile("rb")
        self._setup: Setup = _receive(self._input)
        self._send_lock = threading.Lock()
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._idle_worker = IdleWorker(self._setup.location, self._setup.settings)

    def run(self) -> None:
        with closing(self._idle_worker):
            with suppress(Exception):
                Prices().cost(Usage("", "any"))  # Load the price table before the first request needs it.
            self._idle_worker.warm_up()
            threading.Thread(target=self._read, daemon=True).start()
            self._send(Ready())
            while job := self._next_job():
                try:
                    with notify_after(self._setup.location):
                        job()
                except Exception as error:
                    error_log.log_error(self._setup.location.root, error)

    def _read(self) -> None:
        parser = ExchangeParser(self._setup, self._send, self._enqueue)
        try:
            while message := _receive(self._input):
                parser.handle(message)
        finally:
            self._jobs.put(None)

    def _send(self, message: WorkerMessage) -> None:
        with self._send_lock, suppress(OSError):
            self._channel.sendall(pack(message))

    def _enqueue(self, job: Job) -> bool:
        if has_room := self._jobs.qsize() < _MAX_QUEUED_JOBS:
            self._jobs.put(job)
        return has_room

    def _next_job(self) -> Job | None:
        self._idle_worker.on_request()
        while True:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=self._idle_worker.timeout)
            self._idle_worker.idle_tick()


def _receive(stream: BinaryIO) -> Any:
    """Return the next message, or None once the proxy has exited."""
    try:
        return pickle.loads(stream.read(LENGTH.unpack(stream.read(LENGTH.size).ljust(LENGTH.size, b"\0"))[0]))
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


if __name__ == "__main__":
    gc.set_threshold(20_000, 20, 100)
    sys.setswitchinterval(0.001)  # A request may be waiting for one thread while the other is busy.
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Otherwise git would inherit the socket.
    _Worker(channel).run()

"""The proxy's second process. It keeps the project open and watched, and ends when its socket, which is stdin, does."""

import gc
import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import AbstractContextManager, closing, suppress
from typing import Any, BinaryIO

from driftctl.config import files
from driftctl.drift.analyzer import analyze_in_background
from driftctl.maintenance import gc as upkeep
from driftctl.model.calls import Usage
from driftctl.notify.trigger import notify_after
from driftctl.project.inotify_detector import InotifyDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.project.project import Project
from driftctl.proxy.ipc import LENGTH, Ready, Report, Setup, packed
from driftctl.proxy.worker.parser import ExchangeParser, Job
from driftctl.storage import error_log
from driftctl.system.reporter import Reporter
from driftctl.transcripts.pricing import Prices

_MOST_JOBS = 5000
_SLICE, _BREATH, _TICK, _QUIET_BEFORE_UPKEEP = 0.04, 0.01, 1.0, 30.0
_OWN_LOCK_WAIT = 0.1


class _Worker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._orders = channel.makefile("rb")
        self._setup: Setup = _receive(self._orders)
        self._location = self._setup.location
        self._sending = threading.Lock()
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._change_detector = InotifyDetector(self._location)
        self._upkeep: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        with closing(ProjectCache(self._location, self._change_detector, analyzes_later=True)):
            self._warm_up()
            threading.Thread(target=self._read, daemon=True).start()
            self._send(Ready())
            while job := self._next_job():
                try:
                    with notify_after(self._location):
                        job()
                except Exception as error:
                    error_log.log_error(self._location.root, error)
            with suppress(Exception):
                self._change_detector.close()

    def _read(self) -> None:
        reading = ExchangeParser(self._setup, self._send, self._queue)
        try:
            while order := _receive(self._orders):
                reading.take(order)
        finally:
            self._jobs.put(None)

    def _send(self, report: Report) -> None:
        with self._sending, suppress(OSError):
            self._channel.sendall(packed(report))

    def _queue(self, job: Job) -> bool:
        if has_room := self._jobs.qsize() < _MOST_JOBS:
            self._jobs.put(job)
        return has_room

    def _next_job(self) -> Job | None:
        """Until there is one, it does what nobody waits for. If that fails, the next job meets the same fault."""
        has_backlog, upkeep_at = True, time.monotonic() + _QUIET_BEFORE_UPKEEP
        while True:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=_BREATH if has_backlog else _TICK)
            had_backlog, has_backlog = has_backlog, False
            with suppress(Exception):
                if had_backlog:
                    with self._project() as project:
                        has_backlog = analyze_in_background(project, _SLICE)
                elif time.monotonic() > upkeep_at:
                    upkeep_at = float("inf")
                    self._start_upkeep()
                self._change_detector.recheck_batch()

    def _start_upkeep(self) -> None:
        with self._project() as project:
            is_due = upkeep.is_due(project)
        if is_due and (not self._upkeep or self._upkeep.poll() is not None):
            where = ("--repo", str(self._location.root), "--store", str(self._location.store))
            command = [sys.executable, "-P", "-m", "driftctl", "store", "gc", "--auto", *where]
            self._upkeep = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def _warm_up(self) -> None:
        """So that the first request is as quick as the rest."""

        with suppress(Exception):
            Prices().of(Usage("", "any"))
            for _ in range(3):
                with self._project() as project, project.locked():
                    self._change_detector.find_candidates(project.index, project.settings)
        gc.freeze()

    def _project(self) -> AbstractContextManager[Project]:
        settings = files.load_config(self._location.root, Reporter()).settings
        return open_project(self._location, settings.with_values({"limits.lock_wait": _OWN_LOCK_WAIT}), Reporter())


def _receive(orders: BinaryIO) -> Any:
    """None once the proxy has gone."""
    try:
        return pickle.loads(orders.read(LENGTH.unpack(orders.read(LENGTH.size).ljust(LENGTH.size, b"\0"))[0]))
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


if __name__ == "__main__":
    gc.set_threshold(20_000, 20, 100)
    sys.setswitchinterval(0.001)  # A request may be waiting for one thread while the other is busy.
    own = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Or git would inherit the socket.
    _Worker(own).run()

"""The daemon, which keeps one project open and runs snapshots and agent hooks for thin clients.

It runs the same code as any other process and owns no data, so killing it loses nothing.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

import driftctl.views.steps  # So that the first snapshot does not wait for the import.
from driftctl.config.settings import Settings
from driftctl.daemon import protocol
from driftctl.daemon.client_environment import as_client
from driftctl.daemon.hook_entry import answer_hook
from driftctl.daemon.launch import daemon_address
from driftctl.daemon.listener import Listener
from driftctl.daemon.reader import ReaderProcess
from driftctl.maintenance.idle import IdleWorker
from driftctl.project.open import open_project
from driftctl.storage.database import limit_cache_memory
from driftctl.storage.error_log import log_error
from driftctl.storage.location import Location, OpenMode
from driftctl.system.arguments import parse_args
from driftctl.system.errors import DriftError
from driftctl.system.file_stamps import path_stamp
from driftctl.system.user_dirs import state_folder

RunCommand = Callable[[list[str], str], int]
"""Takes a command line and its attempt id, and returns the exit status."""

_MAX_PAGE_CACHE = 4_000_000
_EVENT_BATCH_DELAY = 0.001
"""Seconds to let inotify events accumulate, so that a build does not wake the daemon for each of its writes."""


def serve(location: Location, settings: Settings, run_command: RunCommand) -> None:
    with open_project(location, OpenMode.CREATE, settings=settings):
        pass
    if os.environ.get("DRIFTCTL_HOME"):  # It may be relative to the current directory.
        os.environ["DRIFTCTL_HOME"] = os.path.abspath(state_folder())
    os.chdir("/")
    limit_cache_memory(_MAX_PAGE_CACHE)
    with (
        closing(Listener(daemon_address(location), location.store)) as listener,
        closing(ReaderProcess(listener.address, location.store)) as reader,
        closing(IdleWorker(location, settings)) as idle_worker,
    ):
        try:
            _Daemon(location, listener, reader, idle_worker, run_command).run()
        except Exception as error:
            log_error(location.root, error)  # Nobody reads the output of a daemon that a hook started.
            raise


class _Daemon:
    def __init__(
        self, location: Location, listener: Listener, reader: ReaderProcess, worker: IdleWorker, run: RunCommand
    ) -> None:
        self._location = location
        self._listener = listener
        self._reader = reader
        self._idle_worker = worker
        self._run_command = run
        self._identity = self._read_identity()
        self._is_stopping = False
        self._next_edits: Iterable[str] = ()

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._stop)
        # Python restarts `select` after a signal, so a pipe has to wake it.
        wakeup_read, wakeup_write = os.pipe()
        os.set_blocking(wakeup_write, False)
        signal.set_wakeup_fd(wakeup_write)
        self._idle_worker.warm_up()
        self._listener.open()
        while not self._is_stopping:
            watch = self._idle_worker.change_detector.watch
            timeout = 0 if self._listener.waiting else self._idle_worker.timeout
            sources: list[Any] = [self._listener.socket, wakeup_read, *([watch] if watch else [])]
            ready, _, _ = select.select(sources, [], [], timeout)
            with self._listener.busy():
                if request := self._listener.next_request():
                    self._listener.send_reply(self._reply_to(request))
                    with suppress(OSError, ValueError):  # An agent's word may be no valid path.
                        self._idle_worker.parse_ahead.expect(self._next_edits)
                    self._next_edits = ()
                elif watch and watch in ready:
                    self._idle_worker.parse_ahead.expect(watch.read_events())
                    time.sleep(0 if self._idle_worker.parse_ahead.paths else _EVENT_BATCH_DELAY)
                if not self._listener.waiting and self._listener.socket not in ready:
                    self._do_idle_work()

    def _stop(self, *_: object) -> None:
        self._is_stopping = True

    def _reply_to(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Run a request and return the reply. An empty reply tells the client to run the command itself."""
        if request.get("build") != protocol.BUILD or self._is_stale():
            self._stop()
            return {}
        if "arguments" not in request:
            self._reader.ensure_running()
            why_scanning = self._idle_worker.change_detector.why_scanning
            return {"pid": os.getpid(), "why_scanning": why_scanning, "is_reader_starting": self._reader.is_starting}
        self._idle_worker.on_request()
        arguments, payload = request["arguments"], request["payload"]
        is_served = parse_args(arguments)[0][:1] == ["snapshot" if payload is None else "agent-event"]
        if not is_served or request["encodings"][0] != sys.getfilesystemencoding():
            return {}
        try:
            with as_client(request) as output:
                if payload is not None:
                    answer = answer_hook(arguments, payload, lambda reply: output.append((1, reply)))
                    if answer.location and answer.location.root == self._location.root:
                        self._next_edits = answer.next_edits
                status = self._run_command(arguments, request["attempt"]) if payload is None else 0
        except Exception as error:
            log_error(self._location.root, error)
            return {}
        return {"status": status, "output": output}

    def _do_idle_work(self) -> None:
        worker = self._idle_worker
        if not worker.idle_tick():
            return
        if self._is_stale() or worker.idle_seconds > worker.settings.daemon_idle:
            self._stop()
        else:
            self._reader.ensure_running()

    def _is_stale(self) -> bool:
        return self._identity != self._read_identity() or not self._listener.owns_address()

    def _read_identity(self) -> tuple[object, ...]:
        """Return a value that changes when the project, the store or the installation is replaced."""
        try:
            inodes = [os.stat(it).st_ino for it in (self._location.root, self._location.store)]
            return *inodes, self._location.has_store, path_stamp(driftctl.__file__)
        except (OSError, DriftError):
            return ()

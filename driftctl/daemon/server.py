"""The daemon: it keeps one project open and watched, and runs snapshots and hooks for thin clients.

It runs the same workflows as any other process and owns no data, so killing it loses nothing.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import driftctl.views.steps  # So that the first snapshot does not wait for the import.
from driftctl.config.settings import Settings
from driftctl.daemon import protocol
from driftctl.daemon.client_environment import as_client
from driftctl.daemon.hook_entry import answer_hook
from driftctl.daemon.launch import address_of
from driftctl.daemon.listener import Listener
from driftctl.maintenance.idle import IdleWorker
from driftctl.project.open import open_project
from driftctl.storage.location import Location, OpenMode
from driftctl.system.arguments import parse_args
from driftctl.system.errors import DriftError
from driftctl.system.file_stamps import file_stamp
from driftctl.system.user_dirs import state_folder

RunCommand = Callable[[list[str], str], int]
"""Takes a command line and its attempt, and gives an exit status."""

_GATHER = 0.001
"""Seconds for events to pile up, so that a build does not wake the daemon for each of its writes."""


def serve(location: Location, settings: Settings, run_command: RunCommand) -> None:
    with open_project(location, OpenMode.CREATE, settings=settings):
        pass
    if os.environ.get("DRIFTCTL_HOME"):  # It may be relative to the folder that is about to be left.
        os.environ["DRIFTCTL_HOME"] = os.path.abspath(state_folder())
    os.chdir("/")
    with (
        closing(Listener(address_of(location), location.store)) as listener,
        closing(IdleWorker(location, settings)) as idle_worker,
    ):
        _Daemon(location, listener, idle_worker, run_command).run()


class _Daemon:
    def __init__(
        self, location: Location, listener: Listener, idle_worker: IdleWorker, run_command: RunCommand
    ) -> None:
        self._location = location
        self._door = listener
        self._idle_worker = idle_worker
        self._run_command = run_command
        self._footing = self._read_footing()
        self._is_leaving = False

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._leave)
        # A signal must end the wait, which Python would take up again.
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        self._idle_worker.warm_up()
        self._door.open()
        while not self._is_leaving:
            watch = self._idle_worker.change_detector.watch
            timeout = 0 if self._door.has_callers else self._idle_worker.timeout
            ready = select.select([self._door.fileno(), woken, *([watch.fileno()] if watch else [])], [], [], timeout)[
                0
            ]
            with self._door.busy():
                if request := self._door.next_request():
                    self._door.answer(self._reply_to(request))
                elif watch and watch.fileno() in ready:
                    watch.listen()
                    time.sleep(_GATHER)
                if not self._door.has_callers and self._door.fileno() not in ready:
                    self._do_idle_work()

    def _leave(self, *_: object) -> None:
        self._is_leaving = True

    def _reply_to(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """An empty reply leaves the work to the client."""
        if request.get("build") != protocol.BUILD or self._is_stale():
            self._leave()
            return {}
        if "arguments" not in request:
            return {"pid": os.getpid(), "why_scanning": self._idle_worker.change_detector.why_scanning}
        self._idle_worker.note_request()
        arguments, payload = request["arguments"], request["payload"]
        is_served = parse_args(arguments)[0][:1] == ["snapshot" if payload is None else "agent-event"]
        if not is_served or request["encodings"][0] != sys.getfilesystemencoding():
            return {}
        try:
            with as_client(request) as output:
                if payload is not None:
                    output.append((1, answer_hook(arguments, payload)))
                status = self._run_command(arguments, request["attempt"]) if payload is None else 0
        except Exception:
            return {}
        return {"status": status, "output": output}

    def _do_idle_work(self) -> None:
        worker = self._idle_worker
        if worker.idle_tick() and (self._is_stale() or worker.idle_seconds > worker.settings.daemon_idle):
            self._leave()

    def _is_stale(self) -> bool:
        return self._footing != self._read_footing() or not self._door.is_ours()

    def _read_footing(self) -> tuple[object, ...]:
        """The project, the store and the installation, each as it was when the daemon started."""
        try:
            places = [os.stat(it).st_ino for it in (self._location.root, self._location.store)]
            return *places, self._location.has_store, file_stamp(os.stat(driftctl.__file__))
        except (OSError, DriftError):
            return ()

"""The daemon: it keeps one project open and watched, and runs snapshots and hooks for thin clients.

It runs the same workflows as any other process and owns no data, so killing it loses nothing.
"""

import gc
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from typing import Any

import driftctl
from driftctl.config import files
from driftctl.config.settings import Settings
from driftctl.daemon import protocol
from driftctl.daemon.client import parse_args
from driftctl.daemon.client_environment import as_client
from driftctl.daemon.control import address_of
from driftctl.daemon.hook_entry import answer_hook
from driftctl.daemon.listener import Listener
from driftctl.drift.analyzer import analyze_in_background
from driftctl.project.inotify_detector import InotifyDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.project.project import Project
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.system.user_dirs import state_folder
from driftctl.worktree.stat_cache import file_stamp

RunCommand = Callable[[list[str], str], int]
"""Takes a command line and its attempt, and gives an exit status."""

_TICK = 1.0
_SLICE, _BREATH = 0.04, 0.01
"""Seconds of analysis between requests, and the pause in which another process can take the lock."""
_GATHER = 0.001
"""Seconds for events to pile up, so that a build does not wake the daemon for each of its writes."""
_QUIET_BEFORE_UPKEEP = 30.0
_OWN_LOCK_WAIT = 0.1


def serve(location: Location, settings: Settings, run_command: RunCommand) -> None:
    with open_project(location, settings, Reporter(), create=True):
        pass
    if os.environ.get("DRIFTCTL_HOME"):  # It may be relative to the folder that is about to be left.
        os.environ["DRIFTCTL_HOME"] = os.path.abspath(state_folder())
    os.chdir("/")
    change_detector = InotifyDetector(location)
    with (
        closing(Listener(address_of(location), location.store)) as door,
        closing(change_detector),
        closing(ProjectCache(location, change_detector, analyzes_later=True)) as resident,
    ):
        _Daemon(resident, settings, door, change_detector, run_command).run()


class _Daemon:
    def __init__(
        self,
        resident: ProjectCache,
        settings: Settings,
        door: Listener,
        change_detector: InotifyDetector,
        run_command: RunCommand,
    ) -> None:
        self._resident = resident
        self._location = resident.location
        self._settings = settings
        self._door = door
        self._change_detector = change_detector
        self._run_command = run_command
        self._footing = self._read_footing()
        self._asked_at = self._ticked_at = time.monotonic()
        self._is_leaving = False
        self._may_have_backlog = self._may_need_upkeep = True
        self._upkeep: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._leave)
        # A signal must end the wait, which Python would take up again.
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        self._warm_up()
        self._door.open()
        while not self._is_leaving:
            watch = self._change_detector.watch
            timeout = 0 if self._door.has_callers else _BREATH if self._may_have_backlog else _TICK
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
            return {"pid": os.getpid(), "why_scanning": self._change_detector.why_scanning}
        self._asked_at = time.monotonic()
        self._may_have_backlog = self._may_need_upkeep = True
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
        if self._may_have_backlog:
            self._may_have_backlog = False
            with suppress(DriftError, OSError), self._project() as project:
                self._may_have_backlog = analyze_in_background(project, _SLICE)
        if (now := time.monotonic()) - self._ticked_at < _TICK:
            return
        self._ticked_at = now
        if self._is_stale() or (now - self._asked_at > self._settings.daemon_idle):
            self._leave()
            return
        self._resident.drop_replaced()
        with suppress(DriftError, OSError):
            self._settings = files.load_config(self._location.root, Reporter()).settings
            self._change_detector.recheck_batch()
        if self._upkeep and self._upkeep.poll() is not None:
            self._upkeep = None
        if self._may_need_upkeep and not self._upkeep and now - self._asked_at > _QUIET_BEFORE_UPKEEP:
            self._may_need_upkeep = False
            self._start_upkeep()

    def _start_upkeep(self) -> None:
        from driftctl.maintenance.gc import is_due

        with suppress(DriftError, OSError), self._project() as project:
            if is_due(project):
                where = ("--repo", str(self._location.root), "--store", str(self._location.store))
                command = [sys.executable, "-P", "-m", "driftctl", "store", "gc", "--auto", *where]
                quiet = subprocess.DEVNULL
                self._upkeep = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)

    def _warm_up(self) -> None:
        """The first looks set up the watch and the marks, and the last finds what changed while they did."""
        import driftctl.source.function_parser
        import driftctl.views.steps  # noqa: F401

        for _ in range(3):
            with suppress(DriftError, OSError), self._project() as project, project.locked():
                self._change_detector.find_candidates(project.index, project.settings)
        gc.freeze()

    def _project(self) -> AbstractContextManager[Project]:
        """For work that nobody waits for. If that fails, the next request meets the same fault and reports it."""
        return open_project(
            self._location, self._settings.with_values({"limits.lock_wait": _OWN_LOCK_WAIT}), Reporter()
        )

    def _is_stale(self) -> bool:
        return self._footing != self._read_footing() or not self._door.is_ours()

    def _read_footing(self) -> tuple[object, ...]:
        """The project, the store and the installation, each as it was when the daemon started."""
        try:
            places = [os.stat(it).st_ino for it in (self._location.root, self._location.store)]
            return *places, self._location.has_store, file_stamp(os.stat(driftctl.__file__))
        except (OSError, DriftError):
            return ()

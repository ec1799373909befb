"""A named brake's configuration and run log. This runs inside the user's agent, so errors are only reported."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

from driftctl.config.files import load_config, user_config_file
from driftctl.config.settings import Settings
from driftctl.guard.brake import limits, target
from driftctl.model.agent_events import Agent, Ending
from driftctl.model.runs import Limit, RunRecord
from driftctl.notify.alerts.urls import alert_urls
from driftctl.notify.trigger import notify_after
from driftctl.storage import error_log, guard_state
from driftctl.storage.guard_state import Mode
from driftctl.storage.journal.jsonl_runs import RunLog
from driftctl.system.file_stamps import path_stamp
from driftctl.system.reporter import Reporter

T = TypeVar("T")
_MAX_REPORTED_ERRORS = 100


class BrakeConfig(NamedTuple):
    settings: Settings
    mode: Mode
    limit: Limit | None = None
    """None if there is no limit, or if the mode does not enforce it."""
    is_off: bool = False
    reset: object = None
    """A value that changes with each `guard reset`."""


class NamedBrake:
    """Rereads the brake's files only when they change."""

    def __init__(self, name: str, budget: int, reporter: Reporter) -> None:
        self.target = target.named_target(name)
        self.budget = budget
        self._reporter = reporter
        self._log = RunLog(self.target.store_dir)
        names = (target.RESET, guard_state.LIMITS, guard_state.GUARD_STATE_FILE, guard_state.PAUSED)
        self._files = [*(str(self.target.store_dir / it) for it in names), str(user_config_file())]
        self._cached: tuple[object, BrakeConfig] | None = None
        self._reported: set[str] = set()

    def config(self) -> BrakeConfig:
        stamps = [*map(path_stamp, self._files), guard_state.is_turned_off()]
        cached = self._cached
        if not cached or cached[0] != stamps:
            cached = self._cached = stamps, self._read(reset=stamps[0])
        return cached[1]

    def save(self, run: RunRecord) -> None:
        with self.reporting_errors("cannot record its runs"):
            try:
                self._log.save(run)
            except FileNotFoundError:
                target.create_store(self.target, Settings())
                self._log.save(run)

    def notify(self, run: RunRecord, settings: Settings) -> None:
        """Send a finished run to alerts and to the export, if they are set up. Call it once, after `save`.

        A named brake has a journal only for this purpose. Nothing prunes it, so each new run deletes an old one.
        Stopped runs stay, because export counts them.
        """
        if not settings.export_auto and not (run.ending is Ending.STOPPED and alert_urls(settings)):
            return
        from driftctl.notify.background import ENQUEUE_TIMEOUT
        from driftctl.storage.journal.journal import open_journal

        with (
            notify_after(self.target.location),
            open_journal(self.target.store_dir, lock_timeout=ENQUEUE_TIMEOUT, durable=False) as journal,
            journal.db.transaction(),
        ):
            row = journal.runs.start(Agent(run.client, run.task or run.id, run.subagent), 0, 0, run.started)
            row.ended_calls, row.tokens = run.calls, run.tokens
            row.ending, row.state.stopped_because = run.ending, run.reason
            journal.runs.save(row, run.active)
            journal.runs.delete_unless_stopped(row.number - settings.export_backlog)

    @contextmanager
    def reporting_errors(self, what: str) -> Iterator[None]:
        """Report any error in the block instead of raising it."""
        try:
            yield
        except Exception as error:
            self.report_error(what, error)

    def report_error(self, what: str, error: Exception) -> None:
        """Report each distinct error once, as a warning and in `guard --name`."""
        with suppress(Exception):
            message = f"The brake {self.target.name!r} {what}: {error}"
            if message not in self._reported and len(self._reported) < _MAX_REPORTED_ERRORS:
                self._reported.add(message)
                self._reporter.warn(message)
                error_log.log_error(self.target.store_dir, error)

    def _read(self, reset: object) -> BrakeConfig:
        """Read the configuration. A damaged file does not affect the others."""
        location = self.target.location
        settings = self._read_or(Settings(), lambda: load_config(location.root, self._reporter).settings)
        if guard_state.is_turned_off() or guard_state.is_paused(location):
            return BrakeConfig(settings, Mode.RECORD, is_off=True, reset=reset)
        switches = self._read_or(guard_state.GuardState(None, {}), lambda: guard_state.read(location))
        mode = switches.effective_mode(settings)
        learned: limits.Limits = self._read_or({}, lambda: limits.read(location.store))
        limit = limits.in_force(learned, target.PYTHON, self.budget or settings.guard_budget)
        is_enforced = guard_state.limit_is_enforced(mode, settings)
        return BrakeConfig(settings, mode, limit if is_enforced else None, reset=reset)

    def _read_or(self, fallback: T, read: Callable[[], T]) -> T:
        with self.reporting_errors("cannot read one of its files"):
            return read()
        return fallback

"""What the user has told a named brake. It is asked inside their agent, so it is cheap and never raises."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from driftctl.config import files
from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard.brake import limits, target
from driftctl.model.agent_events import Agent, Ending
from driftctl.model.runs import Limit, RunRecord
from driftctl.notify.trigger import pass_on
from driftctl.storage import error_log, guard_state
from driftctl.storage.guard_state import Mode
from driftctl.storage.journal.jsonl_runs import RunLog
from driftctl.system.file_stamps import path_stamp
from driftctl.system.reporter import Reporter

T = TypeVar("T")
_FAULTS_TOLD = 100


class BrakeConfig(NamedTuple):
    settings: Settings
    mode: Mode
    limit: Limit | None = None
    """None too where the mode says that it is not to act."""
    is_off: bool = False
    reset: object = None
    """It differs after each `guard reset`."""


class NamedBrake:
    """It reads a brake's files again only when they change, and writes its runs."""

    def __init__(self, name: str, budget: int, reporter: Reporter) -> None:
        self.site = target.named(name)
        self.budget = budget
        self._reporter = reporter
        self._log = RunLog(self.site.folder)
        own = (target.RESET, guard_state.LIMITS, guard_state.SWITCHES, guard_state.PAUSED)
        self._files = [*(str(self.site.folder / it) for it in own), str(files.user_config_file())]
        self._known: tuple[object, BrakeConfig] | None = None
        self._told: set[str] = set()

    def orders(self) -> BrakeConfig:
        stamps = [*map(path_stamp, self._files), guard_state.is_turned_off()]
        known = self._known
        if not known or known[0] != stamps:
            known = self._known = stamps, self._read(reset=stamps[0])
        return known[1]

    def save(self, run: RunRecord) -> None:
        try:
            try:
                self._log.save(run)
            except FileNotFoundError:
                target.prepare(self.site, Settings())
                self._log.save(run)
        except Exception as error:
            self.fault("cannot record its runs", error)

    def notify(self, run: RunRecord, ending: Ending, settings: Settings) -> None:
        """To alerts and export, where the user has set those up."""
        agent, times = Agent(run.client, run.task or run.id, run.subagent), (run.started, run.active)
        try:
            pass_on(
                self.site.location,
                settings,
                agent,
                times=times,
                calls=run.calls,
                tokens=run.tokens,
                ending=ending,
                reason=run.reason,
            )
        except Exception as error:
            self.fault("cannot pass a run on to alerts or export", error)

    def fault(self, what: str, error: Exception) -> None:
        """Each is told once, here and in `guard --name`."""
        with suppress(Exception):
            message = f"The brake {self.site.name!r} {what}: {error}"
            if message not in self._told and len(self._told) < _FAULTS_TOLD:
                self._told.add(message)
                self._reporter.warn(message)
                error_log.log_error(self.site.folder, error)

    def _read(self, reset: object) -> BrakeConfig:
        """A part that is damaged does not take the others with it."""
        place = self.site.location
        settings = self._or(Settings(), lambda: load_config(place.root, self._reporter).settings)
        if guard_state.is_turned_off() or guard_state.is_paused(place):
            return BrakeConfig(settings, Mode.RECORD, is_off=True, reset=reset)
        mode = self._or(guard_state.Switches(None, {}), lambda: guard_state.read(place)).effective_mode(settings)
        learnt: limits.Limits = self._or({}, lambda: limits.read(place.store))
        limit = limits.in_force(learnt, target.PYTHON, self.budget or settings.guard_budget)
        return BrakeConfig(
            settings, mode, limit if guard_state.limit_is_enforced(mode, settings) else None, reset=reset
        )

    def _or(self, fallback: T, read: Callable[[], T]) -> T:
        try:
            return read()
        except Exception as error:
            self.fault("goes on without one of its files", error)
            return fallback

"""A project's running and stopped runs, and the user's responses to stops."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard.brake import run_status
from driftctl.guard.brake.run_status import RunProgress
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.llm_messages import PastHold
from driftctl.model.prompts import Spend
from driftctl.model.runs import Feedback, RunRecord
from driftctl.storage import guard_state
from driftctl.storage.guard_state import Mode
from driftctl.storage.journal.journal import open_journal
from driftctl.storage.layout import JOURNAL
from driftctl.system.errors import DriftError

_ACKNOWLEDGED_FILE = "stops.seen"
_UNREAD_SECONDS = 86400
_LOCK_TIMEOUT = 2.0


class RunSummary(NamedTuple):
    progress: RunProgress
    spend: Spend = Spend()
    """The cost of the run's prompt, with that of its subagents."""
    is_unread: bool = False

    @property
    def awaits_answer(self) -> bool:
        """Return whether the client has asked the user at the limit. No client reports a no, so this may be stale."""
        return self.progress.run.cut_short and not self.progress.run.ending


class RunList(NamedTuple):
    running: Sequence[RunSummary] = ()
    stops: Sequence[RunSummary] = ()
    is_paused: bool = False
    only_records: bool = False
    error: str | None = None
    holds: Sequence[PastHold] = ()

    @property
    def unread(self) -> list[RunSummary]:
        return [it for it in self.stops if it.is_unread]


def load_runs(target: BrakeTarget) -> RunList:
    settings = _settings(target)
    status = run_status.status(target, settings)
    spend = _spend(target, (it.run.prompt for it in (*status.running, *status.stops)))
    unread = _unread_stops(target, settings, [it.run for it in status.stops])

    def summarize(progress: RunProgress) -> RunSummary:
        return RunSummary(progress, spend.get(progress.run.prompt or 0, Spend()), progress.run.id in unread)

    return RunList(
        [summarize(it) for it in sorted(status.running, key=lambda it: it.run.started)],
        [summarize(it) for it in status.stops],
        guard_state.is_paused(target.location),
        guard_state.read(target.location).effective_mode(settings) is Mode.RECORD,
        status.read_error,
        status.holds,
    )


def last_prompt_time(store_dir: Path) -> float | None:
    if not (store_dir / JOURNAL).exists():
        return None
    with open_journal(store_dir, lock_timeout=_LOCK_TIMEOUT) as journal:
        prompt = journal.prompts.get(journal.prompts.last_number())
    return prompt.time if prompt else None


def give_feedback(target: BrakeTarget, run: str, feedback: Feedback | None) -> None:
    run_status.give_feedback(target, _settings(target), run, feedback)


def acknowledge(target: BrakeTarget, run: str) -> None:
    """Mark a stop as read, without giving the brake any feedback."""
    stops = [it for it in run_status.recorded_runs(target, _settings(target)) if it.id == run and it.was_stopped]
    if not stops:
        raise DriftError("That stop is no longer recorded.")
    with (target.store_dir / _ACKNOWLEDGED_FILE).open("a", encoding="utf-8") as file:
        file.write(f"\n{_stop_key(stops[0])}")


def _settings(target: BrakeTarget) -> Settings:
    return load_config(target.location.root).settings


def _spend(target: BrakeTarget, prompts: Iterable[int | None]) -> dict[int, Spend]:
    if not (wanted := set(filter(None, prompts))):
        return {}
    with open_journal(target.store_dir, lock_timeout=_LOCK_TIMEOUT) as journal:
        return journal.spend.by_prompt(wanted)


def _unread_stops(target: BrakeTarget, settings: Settings, stops: Sequence[RunRecord]) -> set[str]:
    """Return the ids of recent stops that have had no acknowledgement, feedback or later prompt."""
    file = target.store_dir / _ACKNOWLEDGED_FILE
    acknowledged = file.read_text("utf-8", "replace").splitlines() if file.exists() else []
    recent = [it for it in stops if it.active > time.time() - _UNREAD_SECONDS]
    fresh = [it for it in recent if not it.feedback and _stop_key(it) not in acknowledged]
    if not fresh or target.name is not None:
        return {it.id for it in fresh}
    latest = {(it.client, it.task): it.started for it in run_status.recorded_runs(target, settings) if not it.subagent}
    return {it.id for it in fresh if latest.get((it.client, it.task), 0) <= it.started}


def _stop_key(run: RunRecord) -> str:
    """Identify a stop. The start time is included because a new journal reuses run ids."""
    return f"{run.id} {run.started:.0f}"

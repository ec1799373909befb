"""The runs that are going on, those that were stopped, and which stops are still news to the user."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard.brake import run_status
from driftctl.guard.brake.run_status import RunProgress
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback, RunRecord
from driftctl.storage import guard_state
from driftctl.storage.guard_state import Mode
from driftctl.storage.journal.journal import open_journal
from driftctl.system.errors import DriftError

_SEEN = "stops.seen"
_NEWS_FOR = 86400
_PATIENCE = 2.0


class Task(NamedTuple):
    gauge: RunProgress
    request: str | None = None
    """The first of its session."""
    usd: float | None = None
    """Its session's."""
    is_news: bool = False

    @property
    def was_asked(self) -> bool:
        """Its client has put the question at the limit. None reports a no, so the answer may have been given."""
        return self.gauge.run.cut_short and not self.gauge.run.ending


class Tasks(NamedTuple):
    running: Sequence[Task] = ()
    stops: Sequence[Task] = ()
    is_paused: bool = False
    only_records: bool = False
    trouble: str | None = None

    @property
    def news(self) -> list[Task]:
        return [it for it in self.stops if it.is_news]


def tasks(target: BrakeTarget) -> Tasks:
    settings = _settings(target)
    standing = run_status.status(target, settings)
    # The proxy's question at a limit is a held call, and it records the answer.
    stops = [it for it in standing.stops if it.run.ending or it.run.client != "proxy"]
    facts = _sessions(target, (it.run.session for it in (*standing.running, *stops)))
    news = _news(target, settings, [it.run for it in stops])

    def task(gauge: RunProgress) -> Task:
        return Task(gauge, *facts.get(gauge.run.session, (None, None)), is_news=gauge.run.id in news)

    return Tasks(
        [task(it) for it in sorted(standing.running, key=lambda it: it.run.started)],
        [task(it) for it in stops],
        guard_state.is_paused(target.location),
        guard_state.read(target.location).effective_mode(settings) is Mode.RECORD,
        standing.trouble,
    )


def mark_mistaken(target: BrakeTarget, run: str) -> None:
    run_status.give_feedback(target, _settings(target), run, Feedback.MISTAKEN)


def unmark(target: BrakeTarget, run: str) -> None:
    run_status.give_feedback(target, _settings(target), run, None)


def acknowledge(target: BrakeTarget, run: str) -> None:
    """It tells the brake nothing."""
    stops = [it for it in run_status.recorded(target, _settings(target)) if it.id == run and it.was_stopped]
    if not stops:
        raise DriftError("That stop is no longer recorded.")
    with (target.folder / _SEEN).open("a", encoding="utf-8") as file:
        file.write(f"\n{_mark(stops[0])}")


def _settings(target: BrakeTarget) -> Settings:
    settings = load_config(target.location.root).settings
    return settings.with_values({"guard.lock_wait": _PATIENCE})


def _sessions(
    target: BrakeTarget, numbers: Iterable[int | None]
) -> Mapping[int | None, tuple[str | None, float | None]]:
    if not (wanted := set(filter(None, numbers))):
        return {}
    with open_journal(target.folder, lock_timeout=_PATIENCE) as journal:
        spend = journal.spend_by_session()
        return {it: (journal.opening_request(it), spend[it].usd if it in spend else None) for it in wanted}


def _news(target: BrakeTarget, settings: Settings, stops: Sequence[RunRecord]) -> set[str]:
    """Whoever has judged a stop, or given its task a new prompt, knows of it."""
    file = target.folder / _SEEN
    seen = file.read_text("utf-8", "replace").splitlines() if file.exists() else []
    fresh = [it for it in stops if it.active > time.time() - _NEWS_FOR and not it.feedback and _mark(it) not in seen]
    if not fresh or target.name is not None:
        return {it.id for it in fresh}
    latest = {(it.client, it.task): it.started for it in run_status.recorded(target, settings) if not it.subagent}
    return {it.id for it in fresh if latest.get((it.client, it.task), 0) <= it.started}


def _mark(run: RunRecord) -> str:
    """A journal that is started afresh gives the same ids again."""
    return f"{run.id} {run.started:.0f}"

"""Reads a brake's recorded runs, compares them with their limits, and stores the user's feedback on them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard.brake import limits
from driftctl.guard.brake.limits import Limits
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.agent_events import Ending
from driftctl.model.llm_messages import PROXY, PastHold
from driftctl.model.runs import Feedback, Limit, RunRecord
from driftctl.storage.journal.journal import Journal, open_journal
from driftctl.storage.journal.jsonl_runs import RunLog
from driftctl.storage.journal.runs import Runs
from driftctl.storage.layout import JOURNAL
from driftctl.system.errors import DriftError
from driftctl.text.phrases import short_title

LAST = "last"
_MAX_STOPS = 20
_RELEASE_SECONDS = 5
"""The time that a proxy has to record the end of a hold. After that, it must have been killed."""


class RunProgress(NamedTuple):
    """A run, and the limit that now applies to it."""

    run: RunRecord
    limit: Limit | None
    is_held: bool = False
    """Whether the proxy is holding it at its limit. It then counts as running."""
    prompt_title: str = ""

    @property
    def length(self) -> int:
        """Return the length in the limit's measure, or in calls if there is no limit."""
        return self.run.meter.length(self.limit or Limit(0), self.run.calls, self.run.tokens)

    @property
    def allowed(self) -> int | None:
        return self.run.meter.allowed(self.limit) if self.limit else None


class BrakeStatus(NamedTuple):
    limits: Limits
    budget: int
    recorded: int
    """The number of runs that made a call. All the counts leave out subagents."""
    stopped: int
    mistaken: int
    excluded: int
    running: Sequence[RunProgress]
    """The latest comes first, here and in `stops`."""
    stops: Sequence[RunProgress]
    holds: Sequence[PastHold]
    """The latest held calls that have ended."""
    read_error: str | None = None
    runs: Sequence[RunProgress] = ()


def recorded_runs(target: BrakeTarget, settings: Settings) -> list[RunRecord]:
    """Return all runs, oldest first."""
    with _open_runs(target, settings) as store:
        return store.records() if store else []


def latest_run(target: BrakeTarget, settings: Settings, task: str | None) -> RunProgress | None:
    """Return the latest run of a conversation, or of any conversation. Skip subagents' runs."""
    with _open_runs(target, settings) as store:
        run = store.latest_record(task) if store else None
    return _with_limit(run, limits.read(target.store_dir), settings) if run else None


def status(target: BrakeTarget, settings: Settings, *, with_all_runs: bool = True) -> BrakeStatus:
    """Return the brake's status. A file that cannot be read is left out, and its error is included."""
    learned: Limits = {}
    runs, recorded, read_error, since = [], None, None, time.time() - settings.session_gap
    try:
        learned = limits.read(target.store_dir)
    except (DriftError, OSError) as error:
        read_error = str(error)
    try:
        with _open_runs(target, settings) as store:
            if isinstance(store, Runs) and not with_all_runs:
                records, recorded = store.records(notable_since=since), store.count_with_calls()
            else:
                records = store.records() if store else []
        runs = [it for it in reversed(records) if it.calls or it.was_stopped]
    except (DriftError, OSError) as error:
        read_error = str(error)

    progress = [_with_limit(run, learned, settings) for run in runs]
    top_level = [it.run for it in progress if not it.run.subagent]
    running = [it for it in progress if not it.run.ending and not it.run.cut_short and it.run.active > since]
    stops, holds = [it for it in progress if it.run.was_stopped][:_MAX_STOPS], []
    if (runs or recorded) and target.name is None:
        with open_journal(target.store_dir, lock_timeout=settings.guard_lock_wait) as journal:
            running, stops = ([_with_title(journal, it) for it in group] for group in (running, stops))
            holds = journal.guard_findings.past_holds()[:_MAX_STOPS]
    return BrakeStatus(
        learned,
        (runs[0].budget if runs else 0) or settings.guard_budget,
        recorded=len(top_level) if recorded is None else recorded,
        stopped=sum(it.was_stopped for it in top_level),
        mistaken=sum(it.feedback is Feedback.MISTAKEN for it in top_level),
        excluded=sum(it.feedback is Feedback.EXCLUDED for it in top_level),
        running=running,
        stops=stops,
        holds=holds,
        read_error=read_error,
        runs=progress if with_all_runs else (),
    )


def _with_title(journal: Journal, progress: RunProgress) -> RunProgress:
    prompt = journal.prompts.get(progress.run.prompt)
    return progress._replace(prompt_title=short_title(prompt.text)) if prompt else progress


def give_feedback(
    target: BrakeTarget, settings: Settings, name: str, feedback: Feedback | None, *, task: str | None = None
) -> RunRecord:
    """Set or clear a run's feedback. `name` is an id, or `last`, which `task` limits to one conversation."""
    with _open_runs(target, settings) as store:
        if not store or not (runs := store.records()):
            raise DriftError("No run has been watched yet, so there is nothing to give feedback on.")
        if name == LAST:
            run = _last_applicable([it for it in runs if task in (None, it.task)], feedback)
        elif not (found := [it for it in runs if it.id == name]):
            raise DriftError(f"There is no run {name}. `driftctl guard` lists the latest stops.")
        else:
            run = found[0]
        if feedback is Feedback.MISTAKEN and not run.was_stopped:
            raise DriftError(f"Run {run.id} was not stopped. `driftctl guard` lists the latest stops.")
        store.set_feedback(run.id, feedback)
    return run._replace(feedback=feedback)


def _with_limit(run: RunRecord, learned: Limits, settings: Settings) -> RunProgress:
    limit = limits.in_force(learned, run.client, run.budget or settings.guard_budget)
    if run.client != PROXY or run.ending or not run.cut_short:
        return RunProgress(run, limit)
    if time.time() < run.active + settings.proxy_hold + _RELEASE_SECONDS:
        return RunProgress(run._replace(cut_short=False), limit, is_held=True)
    return RunProgress(run._replace(ending=Ending.STOPPED), limit)


def _last_applicable(runs: Sequence[RunRecord], feedback: Feedback | None) -> RunRecord:
    """Return the last run to which this feedback can apply."""
    if feedback is Feedback.MISTAKEN:
        applicable, condition = [it for it in runs if it.was_stopped], "been stopped"
    elif feedback is Feedback.EXCLUDED:
        applicable, condition = [it for it in runs if not it.subagent and (it.calls or it.was_stopped)], "made a call"
    else:
        applicable, condition = [it for it in runs if it.feedback], "had feedback"
    if not applicable:
        raise DriftError(f"No run has {condition} yet, so nothing was marked.")
    return applicable[-1]


@contextmanager
def _open_runs(target: BrakeTarget, settings: Settings) -> Iterator[RunLog | Runs | None]:
    if target.name is not None:
        yield RunLog(target.store_dir)
    elif (target.store_dir / JOURNAL).exists():
        with open_journal(target.store_dir, lock_timeout=settings.guard_lock_wait) as journal:
            yield journal.runs
    else:
        yield None

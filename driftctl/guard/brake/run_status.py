"""The runs that a brake has watched: how they stand against their limits, and what the user says of them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from driftctl.config.settings import Settings
from driftctl.guard.brake import limits
from driftctl.guard.brake.limits import Limits
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback, Limit, RunRecord
from driftctl.storage.layout import JOURNAL
from driftctl.system.errors import DriftError

LAST = "last"
_STOPS_LISTED = 20


class RunStore(Protocol):
    def records(self) -> list[RunRecord]: ...

    def latest_record(self, task: str | None) -> RunRecord | None: ...

    def set_feedback(self, run: str, feedback: Feedback | None) -> None: ...


class RunProgress(NamedTuple):
    """A run, against the limit that holds for it now."""

    run: RunRecord
    limit: Limit | None

    @property
    def length(self) -> int:
        """In the limit's measure, and with no limit in calls."""
        return self.run.meter.length(self.limit or Limit(0), self.run.calls, self.run.tokens)

    @property
    def allowed(self) -> int | None:
        return self.run.meter.allowed(self.limit) if self.limit else None


class BrakeStatus(NamedTuple):
    limits: Limits
    budget: int
    watched: int
    """Runs that made a call. These counts leave out subagents."""
    stopped: int
    mistaken: int
    excluded: int
    running: Sequence[RunProgress]
    """The latest comes first, here and in `stops`."""
    stops: Sequence[RunProgress]
    trouble: str | None = None


def recorded(target: BrakeTarget, settings: Settings) -> list[RunRecord]:
    """Oldest first."""
    with _opened(target, settings) as book:
        return book.records() if book else []


def latest(target: BrakeTarget, settings: Settings, task: str | None) -> RunProgress | None:
    """The latest run of a conversation, or of any, that is no subagent's."""
    with _opened(target, settings) as book:
        run = book.latest_record(task) if book else None
    return _gauge(run, limits.read(target.folder), settings) if run else None


def status(target: BrakeTarget, settings: Settings) -> BrakeStatus:
    """What cannot be read is left out, and named in `trouble`."""
    learnt: Limits = {}
    runs, trouble = [], None
    try:
        learnt = limits.read(target.folder)
    except (DriftError, OSError) as error:
        trouble = str(error)
    try:
        runs = [it for it in reversed(recorded(target, settings)) if it.calls or it.was_stopped]
    except (DriftError, OSError) as error:
        trouble = str(error)

    own, since = [it for it in runs if not it.subagent], time.time() - settings.session_gap
    return BrakeStatus(
        learnt,
        (runs[0].budget if runs else 0) or settings.guard_budget,
        watched=len(own),
        stopped=sum(it.was_stopped for it in own),
        mistaken=sum(it.feedback is Feedback.MISTAKEN for it in own),
        excluded=sum(it.feedback is Feedback.EXCLUDED for it in own),
        running=[
            _gauge(it, learnt, settings) for it in runs if not it.ending and not it.cut_short and it.active > since
        ],
        stops=[_gauge(it, learnt, settings) for it in runs if it.was_stopped][:_STOPS_LISTED],
        trouble=trouble,
    )


def give_feedback(
    target: BrakeTarget, settings: Settings, name: str, feedback: Feedback | None, *, task: str | None = None
) -> RunRecord:
    """`name` is a run's id, or `last`, which `task` narrows to one conversation. None takes feedback back."""
    with _opened(target, settings) as book:
        if not book or not (runs := book.records()):
            raise DriftError("No run has been watched yet, so there is nothing to give feedback on.")
        if name == LAST:
            run = _last([it for it in runs if task in (None, it.task)], feedback)
        elif not (found := [it for it in runs if it.id == name]):
            raise DriftError(f"There is no run {name}. `driftctl guard` lists the latest stops.")
        else:
            run = found[0]
        if feedback is Feedback.MISTAKEN and not run.was_stopped:
            raise DriftError(f"Run {run.id} was not stopped. `driftctl guard` lists the latest stops.")
        book.set_feedback(run.id, feedback)
    return run._replace(feedback=feedback)


def _gauge(run: RunRecord, learnt: Limits, settings: Settings) -> RunProgress:
    return RunProgress(run, limits.in_force(learnt, run.client, run.budget or settings.guard_budget))


def _last(runs: Sequence[RunRecord], feedback: Feedback | None) -> RunRecord:
    """The last of which this can be said."""
    if feedback is Feedback.MISTAKEN:
        fitting, lack = [it for it in runs if it.was_stopped], "been stopped"
    elif feedback is Feedback.EXCLUDED:
        fitting, lack = [it for it in runs if not it.subagent and (it.calls or it.was_stopped)], "made a call"
    else:
        fitting, lack = [it for it in runs if it.feedback], "had feedback"
    if not fitting:
        raise DriftError(f"No run has {lack} yet, so nothing was marked.")
    return fitting[-1]


@contextmanager
def _opened(target: BrakeTarget, settings: Settings) -> Iterator[RunStore | None]:
    if target.name is not None:
        from driftctl.storage.journal.jsonl_runs import RunLog

        yield RunLog(target.folder)
    elif (target.folder / JOURNAL).exists():
        from driftctl.storage.journal.journal import open_journal
        from driftctl.storage.journal.runs import RunRecords

        with open_journal(target.folder, lock_timeout=settings.guard_lock_wait) as journal:
            yield RunRecords(journal.db)
    else:
        yield None

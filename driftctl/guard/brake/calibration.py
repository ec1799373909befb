"""How long a run is, and whether the brake may learn from it.

Learning a limit from good runs, and taking one away.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard.brake import conformal, limits, run_status, target
from driftctl.guard.brake.conformal import Sample
from driftctl.guard.brake.limit_check import was_stopped
from driftctl.guard.brake.limits import ANY_CLIENT, Limits
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.agent_events import Ending
from driftctl.model.calls import Run, ToolUse
from driftctl.model.runs import Feedback, Limit, LimitSource, Measure, RunRecord
from driftctl.storage import guard_state, layout
from driftctl.system.reporter import Reporter


def running_lengths(calls: Iterable[ToolUse], measure: Measure) -> list[int]:
    """The length after each call. A call that was refused does not count, but the tokens spent on it do."""
    if measure is Measure.CALLS:
        return list(accumulate(int(not call.cancelled) for call in calls))
    return list(accumulate(call.tokens or 0 for call in calls))


def length_of(run: Run, measure: Measure) -> int | None:
    """At its last call, which is the last point at which a brake can act. None if its tokens are unknown."""
    calls = run.calls
    if measure is Measure.TOKENS and all(call.tokens is None for call in calls):
        return run.tokens
    return max(running_lengths(calls, measure), default=0)


def is_good(run: Run) -> bool:
    """As it is labelled. Without a label, it must have made a call and ended by itself."""
    if run.success is not None:
        return run.success
    return run.ended_by_itself and any(not call.cancelled for call in run.calls)


class CalibrationParams(NamedTuple):
    alpha: float = 0.05
    confidence: float | None = None
    measure: Measure = Measure.CALLS


class LeftOut(StrEnum):
    FAILED = "failed"
    UNFINISHED = "unfinished"
    NO_CALLS = "no_calls"
    SUBAGENT = "subagent"
    EXCLUDED = "excluded"
    NO_TOKENS = "no_tokens"
    SAME_TASK = "same_task"


@dataclass(frozen=True)
class ClientCalibration:
    """What the runs of one client have taught."""

    client: str
    learnt: Limit | None
    runs: int
    cut_short: int
    needed: int
    left_out: Counter[LeftOut]


@dataclass(frozen=True)
class Calibrated:
    promise: CalibrationParams
    lessons: Sequence[ClientCalibration]
    """At least one. The client that ran last comes first."""
    limits: Limits
    """All that hold now. Where there were too few runs, the earlier limit is among them."""


def calibrate(
    site: BrakeTarget,
    settings: Settings,
    reporter: Reporter,
    promise: CalibrationParams,
    files: Sequence[Path],
    client: str | None,
) -> Calibrated:
    """From the files, for every client unless one is named. With no files, each client from its own watched runs."""
    conformal.rank(0, promise.alpha, promise.confidence)  # Bad numbers are refused before anything is read.
    judged: dict[str, list[Sample | LeftOut]] = defaultdict(list)
    if files:
        judged[client or ANY_CLIENT] = [_saved(it, promise.measure) for it in _read(files, settings, reporter)]
    else:
        for run in reversed(run_status.recorded(site, settings)):
            if client in (None, run.client):
                judged[run.client].append(_watched(run, promise.measure, tasks_repeat=site.name is not None))
    if site.name is not None:  # It has one client, so a limit from files and one from its runs replace each other.
        judged = {ANY_CLIENT: [it for group in judged.values() for it in group]}
    source = LimitSource.FILES if files else LimitSource.WATCHED
    lessons = [_lesson(*group, promise, source) for group in (judged or {client or ANY_CLIENT: []}).items()]
    learnt = {it.client: it.learnt for it in lessons if it.learnt}
    if not learnt:
        return Calibrated(promise, lessons, _readable(site, reporter))
    target.prepare(site, settings)
    return Calibrated(promise, lessons, _update(site, settings, reporter, lambda old: {**old, **learnt})[1])


def clear(target: BrakeTarget, settings: Settings, reporter: Reporter, client: str | None) -> tuple[Limits, Limits]:
    """One client's own limit, or all. Those that went, and those that stay."""
    if not (target.folder / guard_state.LIMITS).exists():
        return {}, {}
    before, after = _update(
        target, settings, reporter, lambda old: {it: old[it] for it in old if client not in (None, it)}
    )
    return {name: it for name, it in before.items() if name not in after}, after


def _update(
    target: BrakeTarget, settings: Settings, reporter: Reporter, change: Callable[[Limits], Limits]
) -> tuple[Limits, Limits]:
    with layout.locked(target.folder, settings.limits_lock_wait):
        before = _readable(target, reporter)
        limits.write(target.folder, after := change(before))
    return before, after


def _readable(target: BrakeTarget, reporter: Reporter) -> Limits:
    try:
        return limits.read(target.folder)
    except limits.DamagedLimits:
        reporter.warn(f"{target.folder / guard_state.LIMITS} was damaged, so the earlier limits are lost.")
        return {}


def _lesson(
    client: str, judged: Sequence[Sample | LeftOut], promise: CalibrationParams, source: LimitSource
) -> ClientCalibration:
    samples = [it for it in judged if isinstance(it, Sample)]
    # The seed is fixed, so that to calibrate again is not to draw again until the limit pleases.
    found = conformal.calibrate(samples, promise.alpha, promise.confidence, Random(0))
    left_out = Counter(it for it in judged if isinstance(it, LeftOut))
    left_out += Counter({LeftOut.SAME_TASK: len(samples) - found.runs})
    basis = (promise.measure, source, found.runs, promise.alpha, promise.confidence, time.time())
    learnt = None if found.limit is None else Limit(found.limit, *basis)
    return ClientCalibration(client, learnt, found.runs, found.cut_short, found.needed, left_out)


def _read(files: Sequence[Path], settings: Settings, reporter: Reporter) -> Iterable[Run]:
    from driftctl.transcripts.read_runs import read_runs

    distinct = {it.resolve(): it for it in files}
    for done, file in enumerate(distinct.values()):
        reporter.progress("Reading runs", done, len(distinct))
        run = None
        for run in read_runs(file, settings.limits_transcript_line):
            yield run
        if run is None:
            reporter.warn(f"{file} holds no runs.")


def _saved(run: Run, measure: Measure) -> Sample | LeftOut:
    if run.is_subagent:
        return LeftOut.SUBAGENT
    if was_stopped(run):
        return Sample(None, run.task)
    if not is_good(run):
        return LeftOut.FAILED if run.success is False else LeftOut.UNFINISHED if run.calls else LeftOut.NO_CALLS
    length = length_of(run, measure)
    return LeftOut.NO_TOKENS if length is None else Sample(length, run.task)


def _watched(run: RunRecord, measure: Measure, *, tasks_repeat: bool) -> Sample | LeftOut:
    """A stop outweighs a label: a run that is stopped has no chance to succeed."""
    task = run.task if tasks_repeat and run.task else None
    if run.subagent:
        return LeftOut.SUBAGENT
    if run.feedback is Feedback.EXCLUDED:
        return LeftOut.EXCLUDED
    if run.cut_short or run.feedback is Feedback.MISTAKEN:
        return Sample(None, task)
    if run.success is False:
        return LeftOut.FAILED
    if not run.success and not run.calls:
        return LeftOut.NO_CALLS
    if run.ending is None or (not run.success and run.ending is not Ending.FINISHED):
        return LeftOut.UNFINISHED
    length = run.calls if measure is Measure.CALLS else run.tokens
    return LeftOut.NO_TOKENS if length is None else Sample(length, task)

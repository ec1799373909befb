"""Learns the brake's limits from good runs, and clears them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard.brake import conformal, limits, run_status
from driftctl.guard.brake.conformal import Sample
from driftctl.guard.brake.limit_check import was_stopped
from driftctl.guard.brake.limits import ANY_CLIENT, Limits
from driftctl.guard.brake.target import BrakeTarget, create_store
from driftctl.model.agent_events import Ending
from driftctl.model.calls import Run, ToolUse
from driftctl.model.runs import Feedback, Limit, LimitSource, Measure, RunRecord
from driftctl.storage import guard_state, layout
from driftctl.system.reporter import Reporter


def running_lengths(calls: Iterable[ToolUse], measure: Measure) -> list[int]:
    """Return the length after each call. A refused call does not count, but its tokens do."""
    if measure is Measure.CALLS:
        return list(accumulate(int(not call.cancelled) for call in calls))
    return list(accumulate(call.tokens or 0 for call in calls))


def length_of(run: Run, measure: Measure) -> int | None:
    """Return the length at the last call, after which a brake cannot act. Return None if the tokens are unknown."""
    if measure is Measure.TOKENS and all(call.tokens is None for call in run.calls):
        return run.tokens
    return max(running_lengths(run.calls, measure), default=0)


def is_good(run: Run) -> bool:
    """Return the run's label. An unlabeled run is good if it made a call and ended by itself."""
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
    client: str
    limit: Limit | None
    runs: int
    cut_short: int
    needed: int
    left_out: Counter[LeftOut]


@dataclass(frozen=True)
class CalibrationResult:
    params: CalibrationParams
    clients: Sequence[ClientCalibration]
    """There is at least one. The client that ran last comes first."""
    limits: Limits
    """All limits now in force. A client with too few runs keeps its earlier limit."""


def calibrate(
    target: BrakeTarget,
    settings: Settings,
    reporter: Reporter,
    params: CalibrationParams,
    files: Sequence[Path],
    client: str | None,
) -> CalibrationResult:
    """Learn one limit from the files, or without files, a limit for each client from its recorded runs."""
    conformal.rank(0, params.alpha, params.confidence)  # Validate the numbers before reading anything.
    samples: dict[str, list[Sample | LeftOut]] = defaultdict(list)
    if files:
        for saved in _read_files(files, settings, reporter):
            samples[client or ANY_CLIENT].append(_file_sample(saved, params.measure))
    else:
        for run in reversed(run_status.recorded_runs(target, settings)):
            if client in (None, run.client):
                samples[run.client].append(_recorded_sample(run, params.measure, tasks_repeat=target.name is not None))
    if target.name is not None:  # A named brake has a single limit, whether from files or from its runs.
        samples = {ANY_CLIENT: [it for group in samples.values() for it in group]}
    source = LimitSource.FILES if files else LimitSource.WATCHED
    results = [_calibrate_client(*group, params, source) for group in (samples or {client or ANY_CLIENT: []}).items()]
    learned = {it.client: it.limit for it in results if it.limit}
    if not learned:
        return CalibrationResult(params, results, _read_limits(target, reporter))
    create_store(target, settings)
    with layout.locked(target.store_dir, settings.limits_lock_wait):
        updated = {**_read_limits(target, reporter), **learned}
        limits.write(target.store_dir, updated)
    return CalibrationResult(params, results, updated)


def clear(target: BrakeTarget, settings: Settings, reporter: Reporter, client: str | None) -> tuple[Limits, Limits]:
    """Remove one client's limit, or all limits. Return the removed ones and the remaining ones."""
    if not (target.store_dir / guard_state.LIMITS).exists():
        return {}, {}
    with layout.locked(target.store_dir, settings.limits_lock_wait):
        before = _read_limits(target, reporter)
        kept = {name: limit for name, limit in before.items() if client not in (None, name)}
        limits.write(target.store_dir, kept)
    return {name: limit for name, limit in before.items() if name not in kept}, kept


def _read_limits(target: BrakeTarget, reporter: Reporter) -> Limits:
    try:
        return limits.read(target.store_dir)
    except limits.DamagedLimits:
        reporter.warn(f"{target.store_dir / guard_state.LIMITS} was damaged, so the earlier limits are lost.")
        return {}


def _calibrate_client(
    client: str, classified: Sequence[Sample | LeftOut], params: CalibrationParams, source: LimitSource
) -> ClientCalibration:
    samples = [it for it in classified if isinstance(it, Sample)]
    # The seed is fixed, so that the same runs always give the same limit.
    result = conformal.calibrate(samples, params.alpha, params.confidence, Random(0))
    left_out = Counter(it for it in classified if isinstance(it, LeftOut))
    left_out += Counter({LeftOut.SAME_TASK: len(samples) - result.runs})
    basis = (params.measure, source, result.runs, params.alpha, params.confidence, time.time())
    limit = None if result.limit is None else Limit(result.limit, *basis)
    return ClientCalibration(client, limit, result.runs, result.cut_short, result.needed, left_out)


def _read_files(files: Sequence[Path], settings: Settings, reporter: Reporter) -> Iterable[Run]:
    from driftctl.transcripts.read_runs import read_runs

    distinct = {it.resolve(): it for it in files}
    for done, file in enumerate(distinct.values()):
        reporter.progress("Reading runs", done, len(distinct))
        run = None
        for run in read_runs(file, settings.limits_transcript_line):
            yield run
        if run is None:
            reporter.warn(f"{file} holds no runs.")


def _file_sample(run: Run, measure: Measure) -> Sample | LeftOut:
    if run.is_subagent:
        return LeftOut.SUBAGENT
    if was_stopped(run):
        return Sample(None, run.task)
    if not is_good(run):
        return LeftOut.FAILED if run.success is False else LeftOut.UNFINISHED if run.calls else LeftOut.NO_CALLS
    length = length_of(run, measure)
    return LeftOut.NO_TOKENS if length is None else Sample(length, run.task)


def _recorded_sample(run: RunRecord, measure: Measure, *, tasks_repeat: bool) -> Sample | LeftOut:
    """Classify a recorded run. A stop overrides its label, because a stopped run had no chance to succeed."""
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

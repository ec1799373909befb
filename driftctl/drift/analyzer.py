"""Working through the steps in order, from a cursor, to index them and find drift.

A step is analysed whole or not at all, and after it is committed. So the results are the same however the work was
cut up, and no fault here can lose a step.
"""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from driftctl.drift import detectors
from driftctl.drift.detectors import request_repeated
from driftctl.drift.function_tracker import Identities
from driftctl.drift.history import MOVE_WINDOW
from driftctl.drift.line_blame import LineOrigins
from driftctl.drift.search_indexer import Ready, digest, flush_search_index, survey_changes, survey_in_bulk
from driftctl.drift.step_history import IndexedHistory, remember_losses
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange
from driftctl.model.findings import Finding, FindingState, function_watch
from driftctl.model.steps import Cause, Change, Skip, Step
from driftctl.project.project import Project
from driftctl.source.keywords import describe_work
from driftctl.source.moved_lines import file_changes
from driftctl.source.source_cache import Sources
from driftctl.storage.layout import LOCK_POLL
from driftctl.system.errors import DamagedDatabase, DatabaseFailure, DriftError

if TYPE_CHECKING:
    from driftctl.drift.parse_worker import ReadAhead

_LARGE_BASELINE = 300
"""Files."""
_TURN = 1.0
"""Seconds for which the lock is held at a time, so that a snapshot can get in."""
_WORTH_A_HELPER = 150
"""Changed files. For fewer, starting a second process costs more than it saves."""
_LARGE_STEP = 40
"""Files. Under a time limit, a larger step is parsed over as many calls as it takes."""


def catch_up(project: Project) -> None:
    step_table, analyzed = project.index.steps, analyzed_steps(project)
    if step_table.count_changes(analyzed + 1, step_table.last()) < _WORTH_A_HELPER or (os.cpu_count() or 1) < 2:
        Analysis(project, math.inf).run()
        return
    from driftctl.drift.parse_worker import ReadAhead

    shadow, limit, first = project.shadow.path, project.settings.limits_parse_size, step_table.first()
    steps = step_table.numbers(max(first, analyzed))
    later = [(n, it.path, it.after) for n in steps for it in step_table.changes(n) if it.after]
    unsurveyed = step_table.changes(first, after=project.index.db.get("baseline_at", "")) if _in_bulk(project) else []
    # This process also has the index to write, so it takes the smaller share.
    share = [(first, it.path, it.after) for n, it in enumerate(unsurveyed) if n % 5 < 3 and it.after]
    with ExitStack() as stack:
        helpers = [
            stack.enter_context(closing(ReadAhead(shadow, limit, wanted, job)))
            for wanted, job in ((share, digest), (later, Sources.parsed))
            if len(wanted) >= _WORTH_A_HELPER
        ]
        Analysis(project, math.inf, helpers).run()


def analyze_in_background(project: Project, seconds: float) -> bool:
    """For when nobody is waiting. Whether work is left."""
    if analyzed_steps(project) == project.index.steps.last():
        return False
    analysis, is_rebuilding = Analysis(project, time.monotonic() + seconds), not analyzed_steps(project)
    is_done = analysis.run()
    project.unreported += [] if is_rebuilding else analysis.raised
    return not is_done


def analyze_with_deadline(project: Project, *, finish: bool = False) -> tuple[list[Finding], bool]:
    """The findings raised, and whether work is left. A failure only warns: the step is already safe."""
    if not finish and _in_bulk(project) and (project.analyzes_later or project.index.steps.count() == 1):
        return [], True  # Nothing is blamed on a baseline, so nobody need wait for it.
    analysis = Analysis(project, math.inf if finish else time.monotonic() + project.settings.limits_analysis_time)
    analysis.raised, project.unreported = project.unreported, []
    try:
        return analysis.raised, not analysis.run()
    except DamagedDatabase as damage:
        project.heal(damage)
        if finish:
            catch_up(project)
        return [], not finish
    except DriftError as error:
        if finish:
            raise DriftError(f"The step is recorded, but could not be analysed. {error}") from error
        project.reporter.warn(f"The step is recorded, but not yet analysed. {error}")
        return [], True


def analyzed_steps(project: Project) -> int:
    return int(project.index.db.get("analysed", 0))


def _in_bulk(project: Project) -> bool:
    """Whether a large baseline is yet to be surveyed."""
    step_table = project.index.steps
    if analyzed_steps(project):
        return False
    return len(step_table.changes(step_table.first(), limit=_LARGE_BASELINE)) == _LARGE_BASELINE


def faults(project: Project) -> list[str]:
    """Steps that could not be analysed, each with the reason."""
    return list(project.index.db.get("faults", []))


class Analysis:
    def __init__(self, project: Project, deadline: float, helpers: Sequence["ReadAhead"] = ()) -> None:
        self._project = project
        self._deadline = deadline
        self._helpers = helpers
        self._done = self._total = 0
        self.raised: list[Finding] = []

    def run(self) -> bool:
        """Whether it caught up."""
        project = self._project
        while True:
            with project.locked(), project.index.db.transaction():
                self._judge_requests()
                if self._analyze_batch(min(self._deadline, time.monotonic() + _TURN)):
                    return True
            if time.monotonic() >= self._deadline:
                return False
            time.sleep(2 * LOCK_POLL)

    def _analyze_batch(self, until: float) -> bool:
        index = self._project.index
        cursor, last = analyzed_steps(self._project), index.steps.last()
        if not self._total and self._deadline == math.inf:
            self._total = index.steps.count_changes(cursor + 1, last) - index.db.get("baseline_done", 0)
        while cursor < last:
            step = self._project.step(index.steps.after(cursor))
            if self._analyse(step) if step.previous else self._survey_baseline(step):
                cursor = step.number
                index.db.put("analysed", cursor)
            if time.monotonic() >= until:
                break
        return cursor == last

    def _advance(self, files: int) -> None:
        self._done += files
        if self._total:
            self._project.reporter.progress("Analysing", min(self._done, self._total), self._total)

    def _judge_requests(self) -> None:
        index, journal = self._project.index, self._project.journal
        if (judged := index.db.get("requests", 0)) == journal.last_request_number():
            return
        requests = [it for it in journal.requests() if index.steps.commit(it.step)]
        first_steps = {session: first for session, (first, _) in index.steps.session_spans().items()}
        for position, request in enumerate(requests):
            if request.number > judged:
                for finding in request_repeated.detect(
                    request, requests[:position], first_steps, self._project.settings
                ):
                    index.findings.add(finding)
                    self.raised.append(finding)
        index.db.put("requests", journal.last_request_number())

    def _survey_baseline(self, step: Step) -> bool:
        """A few files at a time. Nothing is blamed on the baseline, so it need not be parsed."""
        project, index, batch = self._project, self._project.index, 10 if self._deadline < math.inf else 200
        changes = index.steps.changes(step.number, after=index.db.get("baseline_at", ""), limit=batch)
        if changes and _in_bulk(project):
            ready = self._ready(step, changes[-1].path)
            self._guarded(step, lambda: survey_in_bulk(index.search, project.sources, changes, ready), lambda: None)
        else:
            self._guarded(step, lambda: self._survey(changes), lambda: None)
        self._advance(len(changes))
        if len(changes) < batch:
            flush_search_index(index.search, self._project.sources)
            index.db.put("baseline_done", 0)
            index.blame.add_work(step, [])
            return True
        index.db.put("baseline_at", changes[-1].path)
        index.db.put("baseline_done", index.db.get("baseline_done", 0) + batch)
        return False

    def _analyse(self, step: Step) -> bool:
        index = self._project.index
        if step.pruned:
            step = replace(step, cause=Cause.PRUNED)
        listed = index.steps.changes(step.number)
        changes = [change for change in listed if change.alters_content]
        if len(changes) > _LARGE_STEP and self._deadline < math.inf and not self._parse_ahead(changes):
            return False

        def pass_over() -> None:
            for change in changes:
                index.search.put(change.old_path, None, 0, set(), set())
                index.functions.track(change.old_path, None)
            index.blame.add_work(step, [])

        self._project.sources.ready = self._ready(step)
        self._guarded(step, lambda: self._run_detectors(step, changes), pass_over)
        index.search.forget_parsed()
        self._advance(len(listed))
        return True

    def _ready(self, step: Step, last_path: str | None = None) -> Ready:
        return {key: it for helper in self._helpers for key, it in helper.through(step.number, last_path).items()}

    def _guarded(self, step: Step, work: Callable[[], None], instead: Callable[[], None]) -> None:
        """A file that trips the analysis, or a damaged blob, must not hold up every later step."""
        db = self._project.index.db
        try:
            with db.transaction():
                work()
        except Exception as error:
            if isinstance(error, DatabaseFailure) or os.environ.get("DRIFTCTL_DEBUG"):
                raise
            fault = (
                f"Step {step.number} could not be analysed: {error if isinstance(error, DriftError) else repr(error)}"
            )
            db.put("faults", [*faults(self._project), fault][-20:])
            self._project.reporter.warn(fault)
            instead()

    def _parse_ahead(self, changes: Sequence[Change]) -> bool:
        """Whether all is parsed, with time to spare."""
        survey, worked = self._project.index.search, False
        for change in changes:
            for path, entry in ((change.old_path, change.before), (change.path, change.after)):
                if entry and not survey.is_parsed(path, entry.blob):
                    if worked and time.monotonic() >= self._deadline:
                        return False
                    survey.keep_parsed(path, entry.blob, self._project.sources.parsed(path, entry))
                    worked = True
        return not worked or time.monotonic() < self._deadline

    def _survey(self, changes: Sequence[Change]) -> None:
        survey_changes(self._project.index.search, self._project.sources, changes)

    def _run_detectors(self, step: Step, changes: Sequence[Change]) -> None:
        project, index = self._project, self._project.index
        files = file_changes(changes, project.sources, self._makers(step))
        lines = index.search.lines()
        self._survey(changes)
        functions = Identities(project, step.number).update(files)
        index.blame.add_work(step, describe_work([it for it in files if it.maker is ChangeOrigin.AUTHOR], functions))
        change = StepChange(step, files, functions, LineOrigins(project, step.number).update(files), lines)
        remember_losses(index, step.number, files)
        history = IndexedHistory(project, step.number)
        index.findings.follow(_moves(files))
        touched = [
            *change.by_path,
            *(function_watch(key) for it in functions for key in (it.identity, it.function.name)),
        ]
        touched += (function_watch(file.source.blob) for file in files if not file.before)
        for finding in index.findings.touched(touched, since=step.number - MOVE_WINDOW):
            if finding.step < step.number and detectors.resolves(finding, change, history):
                index.findings.resolve(finding)
        for finding in () if step.pruned else history.drop_stale(detectors.detect(change, history)):
            state = FindingState.RESOLVED if detectors.resolves(finding, change, history) else FindingState.OPEN
            self.raised.append(replace(finding, session=step.session, state=state))
            index.findings.add(self.raised[-1])

    def _makers(self, step: Step) -> Callable[[Change], ChangeOrigin]:
        was_skipped = self._project.index.steps.skipped(step.number - 1) if step.skipped else {}
        by_git, unstashed = set(step.by_git), set(step.unstashed)

        def maker_of(change: Change) -> ChangeOrigin:
            if step.pruned or step.cause is Cause.SETUP:
                return ChangeOrigin.UNWATCHED
            if step.cause is Cause.RESTORE:
                return ChangeOrigin.RESTORE
            if change.path in unstashed:
                return ChangeOrigin.STASH
            if step.cause is Cause.GIT or change.path in by_git:
                return ChangeOrigin.GIT
            unwatched = was_skipped.get(change.old_path) in (Skip.IGNORED, Skip.SPARSE, Skip.SECRET)
            return ChangeOrigin.UNWATCHED if unwatched else ChangeOrigin.AUTHOR

        return maker_of


def _moves(files: Sequence[FileChange]) -> list[tuple[str, str]]:
    """The pairs of paths that code went from and to."""
    pairs = {
        (old, file.path) for file in files for old in (file.old_path, *(path for path, _ in file.carried.values()))
    }
    return sorted((old, new) for old, new in pairs if old != new)

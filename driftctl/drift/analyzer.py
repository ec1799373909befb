"""Decides when and where the recorded steps are analyzed, in order and from a stored cursor.

The work is a series of pieces, each committed whole: some files indexed, some files parsed, or one step compared with
its history. What a piece gives depends only on the steps, so the findings are the same however the work was split.
It writes only to `analysis.db`, under a lock of its own, so it can neither delay a step nor lose one.
"""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace

from driftctl.drift import step_analysis
from driftctl.drift.detectors import request_repeated
from driftctl.drift.parse_worker import ParseWorker
from driftctl.drift.prepared_step import prepare_step
from driftctl.drift.search_indexer import bulk_entry, flush_search_index, index_changes, index_in_bulk
from driftctl.drift.step_size import bulk_start, estimate_seconds
from driftctl.drift.worker_tasks import start_workers
from driftctl.model.findings import Finding
from driftctl.model.steps import Cause, Change, Step
from driftctl.project.background import start_background
from driftctl.project.deferred import complete_steps
from driftctl.project.project import Project
from driftctl.storage.layout import ANALYSIS_LOCK
from driftctl.system.cpu_limit import OutOfTime, cpu_limit
from driftctl.system.errors import Busy, DamagedDatabase, DatabaseFailure, DriftError

_PARSED_IN_PIECES = 40
"""Under a time limit, a step with more files is parsed over as many calls as it takes."""
_MIN_STEP_SECONDS = 1.0
"""A step that has been begun may use this much CPU time, however short `limits.analysis_time` is."""
_BASELINE_FILES_PER_SECOND = 2000
_COMMIT_SECONDS = 1.0
_LOCK_POLL = 0.2
_MAX_UNREPORTED = 1000


def catch_up(project: Project, *, in_background: bool = False) -> None:
    """Analyze all pending steps, or wait for the process that does. An agent hook gives up at the time limit."""
    if project.is_time_limited:
        analyze_when_idle(project, project.settings.limits_analysis_time)
        return
    total, next_report = 0, 0.0
    while has_backlog(project):
        project.refresh()
        complete_steps(project, wait=not in_background)
        if in_background and project.index.deferred.first_unfinished():
            return  # The process that is storing the files goes on to analyze them.
        try:
            with project.analyzing(_LOCK_POLL):
                Analysis(project, keeps_unreported=in_background).run()
        except Busy:
            if in_background:
                return
            if time.monotonic() >= next_report:  # Counting the files of a large step takes time from the analysis.
                total = max(total, left := _files_left(project))
                project.reporter.progress("Analysing", total - left, total)
                next_report = time.monotonic() + _COMMIT_SECONDS


def analyze_when_idle(project: Project, seconds: float) -> bool:
    """Analyze for about `seconds`, and return whether another call would get further."""
    with suppress(Busy):
        return has_backlog(project) and _analyze_for(project, Analysis(project, seconds, keeps_unreported=True), 0)
    return False


def analyze_with_deadline(
    project: Project, seconds: float = math.inf, *, finish: bool = False
) -> tuple[list[Finding], bool]:
    """Return the findings that no snapshot has reported, and whether work is left.

    Without `finish`, an error only warns, because the step is saved.
    """
    seconds = min(seconds, project.settings.limits_analysis_time)
    analysis = Analysis(project, math.inf if finish else seconds)
    try:
        if finish:
            with project.analyzing(math.inf):
                analysis.run()
        elif has_backlog(project) or project.index.analysis.get("unreported"):
            _analyze_for(project, analysis, seconds if _is_worth_waiting(project) else 0)
    except Busy:
        pass
    except DamagedDatabase as error:
        project.reset_database(error)
        if finish:
            catch_up(project)
        return [], not finish
    except DriftError as error:
        if finish:
            raise DriftError(f"The step is recorded, but could not be analysed. {error}") from error
        project.reporter.warn(f"The step is recorded, but not yet analysed. {error}")
    return analysis.new_findings, last_analyzed_step(project) < project.index.steps.last()


def last_analyzed_step(project: Project) -> int:
    return int(project.index.analysis.get("analysed", 0))


def has_backlog(project: Project) -> bool:
    has_new_prompt = project.index.analysis.get("requests", 0) != project.journal.prompts.last_number()
    return has_new_prompt or last_analyzed_step(project) < project.index.steps.last()


def analysis_errors(project: Project) -> list[str]:
    """Return the error messages of the latest steps that could not be analyzed."""
    return list(project.index.analysis.get("faults", []))


def _analyze_for(project: Project, analysis: "Analysis", lock_timeout: float) -> bool:
    """Return whether work is left that another call can do. What is too slow goes to a background process."""
    try:
        with project.analyzing(lock_timeout):
            is_done = analysis.run()
    except OutOfTime:
        start_background(project, ANALYSIS_LOCK)
        return False
    return not is_done and not project.index.deferred.first_unfinished()


def _is_worth_waiting(project: Project) -> bool:
    """Whether a snapshot should wait for another process that is analyzing, in order to report its own findings.

    A daemon reports them later instead, and an agent hook waits only if little is left.
    """
    if not project.has_recorded or project.analyzes_when_idle:
        return False
    within_reach = _PARSED_IN_PIECES if last_analyzed_step(project) else _BASELINE_FILES_PER_SECOND
    return not project.is_time_limited or _files_left(project) <= within_reach


def _files_left(project: Project) -> int:
    steps = project.index.steps
    done: int = project.index.analysis.get("indexed", ["", 0])[1]
    return steps.count_changes(last_analyzed_step(project) + 1, steps.last()) - done


class Analysis:
    """One run, which needs the analysis lock."""

    def __init__(self, project: Project, seconds: float = math.inf, *, keeps_unreported: bool = False) -> None:
        """With `keeps_unreported`, the new findings are left for the next snapshot to report."""
        self._project = project
        self._deadline = time.monotonic() + seconds
        self._step_seconds = max(seconds, _MIN_STEP_SECONDS)
        # CPU time, so that a busy machine does not cost an ordinary step its findings.
        self._cpu_limit = time.thread_time() + self._step_seconds
        self._keeps_unreported = keeps_unreported
        self._workers: list[ParseWorker] = []
        self._files_done = self._files_total = 0
        self.new_findings: list[Finding] = []

    def run(self) -> bool:
        """Analyze pending steps until the deadline, and return whether all of them are done."""
        project, db = self._project, self._project.index.analysis
        if db.get("rebuilt_through") is None:  # The findings of these steps were reported long ago.
            db.put("rebuilt_through", project.index.steps.last() - project.has_recorded)
        with ExitStack() as stack:
            if self._deadline == math.inf:
                self._files_total = _files_left(project)
                workers = start_workers(project, last_analyzed_step(project), self._files_total)
                self._workers = [stack.enter_context(closing(it)) for it in workers]
            while True:
                with db.transaction():
                    self._detect_repeated_requests()
                    is_stuck = not self._analyze_until(min(self._deadline, time.monotonic() + _COMMIT_SECONDS))
                    self._update_unreported()
                if is_stuck:
                    raise OutOfTime
                is_done = last_analyzed_step(project) == project.index.steps.last()
                if is_done or time.monotonic() >= self._deadline or project.has_other_index() or not self._next_step():
                    return is_done

    def _analyze_until(self, until: float) -> bool:
        """Do at least one piece. Return False if the next one is too slow."""
        project = self._project
        while number := self._next_step():
            try:
                if self._do_piece(project.step(number)):
                    project.index.analysis.put("analysed", number)
                    project.index.analysis.run("DELETE FROM meta WHERE key = 'indexed'")
            except OutOfTime:
                project.index.analysis.put("too_slow", number)
                return False
            if time.monotonic() >= until:
                break
        return True

    def _next_step(self) -> int:
        """Return 0 if there is none, or if it still lacks deferred files."""
        number = self._project.index.steps.after(last_analyzed_step(self._project))
        return 0 if number == self._project.index.deferred.first_unfinished() else number

    def _do_piece(self, step: Step) -> bool:
        """Return whether that finished the step."""
        steps, db = self._project.index.steps, self._project.index.analysis
        start = bulk_start(steps, step.number)
        if self._deadline < math.inf and (start is not None or db.get("too_slow") == step.number):
            raise OutOfTime
        if (start is not None or not step.previous) and self._index_additions(step, start):
            return False
        if step.previous:
            return self._compare(step, steps.changes(step.number, additions_until=start))
        search, sources = self._project.index.search, self._project.sources
        self._attempt(step, lambda: index_changes(search, sources, step_analysis.ignore_changes(self._project, step)))
        flush_search_index(search, sources)
        self._project.index.blame.add_work(step, [])
        return True

    def _index_additions(self, step: Step, start: str | None) -> bool:
        """Index some of the new files on which no detector runs, and return whether more are left."""
        index, sources = self._project.index, self._project.sources
        after, count = index.analysis.get("indexed", [start or "", 0])
        batch_size = 10 if start is None else 600
        if not (changes := index.steps.additions(step.number, after=after, limit=batch_size)):
            return False
        if start is None:
            self._attempt(step, lambda: index_changes(index.search, sources, changes))
        else:
            results = self._worker_results(bulk_entry, step, changes[-1].path)
            self._attempt(step, lambda: index_in_bulk(index.search, sources, changes, results))
        index.analysis.put("indexed", [changes[-1].path, count + len(changes)])
        self._advance(len(changes))
        return len(changes) == batch_size

    def _compare(self, step: Step, all_changes: Sequence[Change]) -> bool:
        """Return False if the deadline passed while the step's files were parsed."""
        project, step = self._project, replace(step, cause=Cause.PRUNED) if step.pruned else step
        changes = [change for change in all_changes if change.alters_content]
        if self._deadline < math.inf:
            if estimate_seconds(project, changes, self._step_seconds) > self._step_seconds:
                raise OutOfTime
            if len(changes) > _PARSED_IN_PIECES and not self._parse_until_deadline(changes):
                return False
        prepared = self._worker_results(prepare_step, step).get("", b"")

        def analyze() -> None:
            with cpu_limit(self._cpu_limit - time.thread_time()) if self._deadline < math.inf else nullcontext():
                found = step_analysis.analyze_step(project, step, changes, prepared)
            self.new_findings += found if step.number > project.index.analysis.get("rebuilt_through") else ()

        if not self._attempt(step, analyze):
            step_analysis.forget_changed_files(project, step, changes)
        project.index.search.clear_parsed()
        self._advance(len(all_changes))
        return True

    def _advance(self, files: int) -> None:
        self._files_done += files
        if self._files_total:
            self._project.reporter.progress("Analysing", min(self._files_done, self._files_total), self._files_total)

    def _update_unreported(self) -> None:
        """Leave the new findings for the next snapshot, or take those that were left."""
        index = self._project.index
        waiting = index.analysis.get("unreported", [])
        if self._keeps_unreported:
            new, self.new_findings = [it.id for it in self.new_findings], []
            if new:
                index.analysis.put("unreported", [*waiting, *new][-_MAX_UNREPORTED:])
        elif waiting:
            self.new_findings[:0] = index.findings.with_ids(waiting)
            index.analysis.put("unreported", [])

    def _detect_repeated_requests(self) -> None:
        index, journal, settings = self._project.index, self._project.journal, self._project.settings
        if (cursor := index.analysis.get("requests", 0)) == journal.prompts.last_number():
            return
        requests = [it for it in journal.prompts.all() if index.steps.commit(it.step)]
        first_steps = {session: first for session, (first, _) in index.steps.session_spans().items()}
        for position, request in enumerate(requests):
            if request.number > cursor:
                for finding in request_repeated.detect(request, requests[:position], first_steps, settings):
                    index.findings.add(finding)
                    self.new_findings += [finding] if cursor else []  # Otherwise the index is being rebuilt.
        index.analysis.put("requests", journal.prompts.last_number())

    def _worker_results(self, job: object, step: Step, last_path: str | None = None) -> dict[str, bytes]:
        return next((it.receive(step.number, last_path) for it in self._workers if it.job is job), {})

    def _attempt(self, step: Step, work: Callable[[], None]) -> bool:
        """Run `work` and return whether it succeeded. An error is recorded, so a bad file cannot block later steps."""
        db = self._project.index.analysis
        try:
            with db.transaction():
                work()
        except Exception as error:
            if isinstance(error, DatabaseFailure) or os.environ.get("DRIFTCTL_DEBUG"):
                raise
            if self._project.has_other_index():  # The step's objects were pruned or purged meanwhile.
                return False
            reason = str(error) if isinstance(error, DriftError) else repr(error)
            message = f"Step {step.number} could not be analysed: {reason}"
            db.put("faults", [*analysis_errors(self._project), message][-20:])
            self._project.reporter.warn(message)
            return False
        return True

    def _parse_until_deadline(self, changes: Sequence[Change]) -> bool:
        """Cache parsed files in the index, at least one in each call. Return whether the step can be analyzed now."""
        search, has_parsed = self._project.index.search, False
        for change in changes:
            for path, entry in ((change.old_path, change.before), (change.path, change.after)):
                if entry and not search.is_parsed(path, entry.blob):
                    if has_parsed and time.monotonic() >= self._deadline:
                        return False
                    search.cache_parsed(path, entry.blob, self._project.sources.serialize_parsed(path, entry))
                    has_parsed = True
        return not has_parsed or time.monotonic() < self._deadline

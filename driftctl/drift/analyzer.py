"""Indexes the recorded steps in order and runs the detectors on each, continuing from a stored cursor.

Each step is analyzed atomically, and only after it is committed. So the results do not depend on how the work was
split into batches, and an error here cannot lose a step.
"""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from driftctl.drift import detectors, net_change
from driftctl.drift.detectors import request_repeated
from driftctl.drift.function_tracker import FunctionTracker
from driftctl.drift.history import MOVE_WINDOW
from driftctl.drift.line_blame import LineBlame
from driftctl.drift.parse_worker import ParseWorker
from driftctl.drift.search_indexer import WorkerResults, bulk_entry, flush_search_index, index_changes, index_in_bulk
from driftctl.drift.step_history import IndexedHistory, record_deletions
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange
from driftctl.model.findings import LAYOUT_DEPENDENCY, Finding, FindingState, function_dependency
from driftctl.model.steps import Cause, Change, Skip, Status, Step, entries_after
from driftctl.project.project import Project
from driftctl.source.keywords import describe_work
from driftctl.source.line_diff import count_lines
from driftctl.source.moved_lines import file_changes
from driftctl.source.source_cache import SourceCache
from driftctl.storage.layout import LOCK_POLL
from driftctl.system.errors import DamagedDatabase, DatabaseFailure, DriftError

_LARGE_BASELINE_FILES = 300
_LARGE_STEP_FILES = 40
"""Under a time limit, a step with more files is parsed over as many calls as it takes."""
_MAX_LOCK_SECONDS = 1.0
"""The lock is released this often, so that a snapshot can take it."""
_MIN_WORKER_FILES = 150
"""For fewer changed files, starting a worker process costs more than it saves."""


def catch_up(project: Project) -> None:
    """Analyze all pending steps, with worker processes if there are many files to parse."""
    steps, cursor = project.index.steps, last_analyzed_step(project)
    if steps.count_changes(cursor + 1, steps.last()) < _MIN_WORKER_FILES or (os.cpu_count() or 1) < 2:
        Analysis(project, math.inf).run()
        return
    first, indexed_through = steps.first(), project.index.db.get("baseline_at", "")
    later = [(n, it.path, it.after) for n in steps.numbers(max(first, cursor)) for it in steps.changes(n) if it.after]
    baseline = steps.changes(first, after=indexed_through) if _has_pending_bulk(project) else []
    # The worker takes three in five of the baseline's files, because this process also has to write the index.
    share = [(first, it.path, it.after) for n, it in enumerate(baseline) if n % 5 < 3 and it.after]
    shadow, parse_limit = project.shadow.path, project.settings.limits_parse_size
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(ParseWorker(shadow, parse_limit, files, job)))
            for files, job in ((share, bulk_entry), (later, SourceCache.serialize_parsed))
            if len(files) >= _MIN_WORKER_FILES
        ]
        Analysis(project, math.inf, workers).run()


def analyze_in_background(project: Project, seconds: float) -> bool:
    """Analyze for about `seconds`, keep the new findings for the next snapshot, and return whether work is left."""
    if last_analyzed_step(project) == project.index.steps.last():
        return False
    analysis, is_rebuilding = Analysis(project, time.monotonic() + seconds), not last_analyzed_step(project)
    is_done = analysis.run()
    project.unreported_findings += [] if is_rebuilding else analysis.new_findings
    return not is_done


def analyze_with_deadline(
    project: Project, seconds: float = math.inf, *, finish: bool = False
) -> tuple[list[Finding], bool]:
    """Return the new findings and whether work is left. Without `finish`, an error only warns: the step is saved."""
    if not finish and _has_pending_bulk(project) and (project.analyzes_when_idle or project.index.steps.count() == 1):
        return [], True  # A baseline has no findings, so there is no reason to wait for it.
    deadline = time.monotonic() + min(seconds, project.settings.limits_analysis_time)
    analysis = Analysis(project, math.inf if finish else deadline)
    analysis.new_findings, project.unreported_findings = project.unreported_findings, []
    try:
        return analysis.new_findings, not analysis.run()
    except DamagedDatabase as error:
        project.reset_database(error)
        if finish:
            catch_up(project)
        return [], not finish
    except DriftError as error:
        if finish:
            raise DriftError(f"The step is recorded, but could not be analysed. {error}") from error
        project.reporter.warn(f"The step is recorded, but not yet analysed. {error}")
        return [], True


def last_analyzed_step(project: Project) -> int:
    return int(project.index.db.get("analysed", 0))


def analysis_errors(project: Project) -> list[str]:
    """Return the error messages of the latest steps that could not be analyzed."""
    return list(project.index.db.get("faults", []))


def _has_pending_bulk(project: Project) -> bool:
    """Whether the baseline is not analyzed yet, and is large enough to be indexed in bulk."""
    steps, limit = project.index.steps, _LARGE_BASELINE_FILES
    return not last_analyzed_step(project) and len(steps.changes(steps.first(), limit=limit)) == limit


class Analysis:
    def __init__(self, project: Project, deadline: float, workers: Sequence[ParseWorker] = ()) -> None:
        self._project = project
        self._deadline = deadline
        self._workers = workers
        self._files_done = self._files_total = 0
        self.new_findings: list[Finding] = []

    def run(self) -> bool:
        """Analyze pending steps until the deadline, and return whether all of them are done."""
        while True:
            with self._project.locked(), self._project.index.db.transaction():
                self._detect_repeated_requests()
                if self._analyze_batch(min(self._deadline, time.monotonic() + _MAX_LOCK_SECONDS)):
                    return True
            if time.monotonic() >= self._deadline:
                return False
            time.sleep(2 * LOCK_POLL)

    def _analyze_batch(self, until: float) -> bool:
        index = self._project.index
        cursor, last = last_analyzed_step(self._project), index.steps.last()
        if not self._files_total and self._deadline == math.inf:
            self._files_total = index.steps.count_changes(cursor + 1, last) - index.db.get("baseline_done", 0)
        while cursor < last:
            step = self._project.step(index.steps.after(cursor))
            if self._analyze_step(step) if step.previous else self._index_baseline(step):
                cursor = step.number
                index.db.put("analysed", cursor)
            if time.monotonic() >= until:
                break
        return cursor == last

    def _advance(self, files: int) -> None:
        self._files_done += files
        if self._files_total:
            self._project.reporter.progress("Analysing", min(self._files_done, self._files_total), self._files_total)

    def _detect_repeated_requests(self) -> None:
        index, journal, settings = self._project.index, self._project.journal, self._project.settings
        if (cursor := index.db.get("requests", 0)) == journal.prompts.last_number():
            return
        requests = [it for it in journal.prompts.all() if index.steps.commit(it.step)]
        first_steps = {session: first for session, (first, _) in index.steps.session_spans().items()}
        for position, request in enumerate(requests):
            if request.number > cursor:
                for finding in request_repeated.detect(request, requests[:position], first_steps, settings):
                    index.findings.add(finding)
                    self.new_findings.append(finding)
        index.db.put("requests", journal.prompts.last_number())

    def _index_baseline(self, step: Step) -> bool:
        """Index a batch of the baseline's files, and return whether it was the last. No detectors run on a baseline."""
        index, sources = self._project.index, self._project.sources
        batch_size = 10 if self._deadline < math.inf else 200
        changes = index.steps.changes(step.number, after=index.db.get("baseline_at", ""), limit=batch_size)
        if changes and _has_pending_bulk(self._project):
            results = self._worker_results(step, changes[-1].path)
            self._attempt(step, lambda: index_in_bulk(index.search, sources, changes, results))
        else:
            self._attempt(step, lambda: index_changes(index.search, sources, changes))
        self._advance(len(changes))
        if len(changes) < batch_size:
            self._attempt(step, lambda: index_changes(index.search, sources, self._ignore_changes(step)))
            flush_search_index(index.search, sources)
            index.db.put("baseline_done", 0)
            index.blame.add_work(step, [])
            return True
        index.db.put("baseline_at", changes[-1].path)
        index.db.put("baseline_done", index.db.get("baseline_done", 0) + batch_size)
        return False

    def _analyze_step(self, step: Step) -> bool:
        """Return False if the step is large and the deadline passed while its files were parsed."""
        index = self._project.index
        if step.pruned:
            step = replace(step, cause=Cause.PRUNED)
        all_changes = index.steps.changes(step.number)
        changes = [change for change in all_changes if change.alters_content]
        if len(changes) > _LARGE_STEP_FILES and self._deadline < math.inf and not self._parse_until_deadline(changes):
            return False
        self._project.sources.prefetched = self._worker_results(step)
        if not self._attempt(step, lambda: self._run_detectors(step, changes)):
            for change in changes:
                index.search.put(change.old_path, None, 0, set(), set())
                index.functions.track(change.old_path, None)
            index.search.tree.update(entries_after(changes))
            index.blame.add_work(step, [])
        index.search.clear_parsed()
        self._advance(len(all_changes))
        return True

    def _worker_results(self, step: Step, last_path: str | None = None) -> WorkerResults:
        return {key: it for worker in self._workers for key, it in worker.receive(step.number, last_path).items()}

    def _attempt(self, step: Step, work: Callable[[], None]) -> bool:
        """Run `work` and return whether it succeeded. An error is recorded, so a bad file cannot block later steps."""
        db = self._project.index.db
        try:
            with db.transaction():
                work()
        except Exception as error:
            if isinstance(error, DatabaseFailure) or os.environ.get("DRIFTCTL_DEBUG"):
                raise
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

    def _run_detectors(self, step: Step, changes: Sequence[Change]) -> None:
        project, index = self._project, self._project.index
        files = file_changes(changes, project.sources, self._origin_classifier(step))
        for stored, file in zip(changes, files, strict=True):
            if all(it.raw for it in (file.before, file.after) if it):
                index.steps.set_line_counts(stored, *count_lines(file.hunks))
        lines_before = index.search.line_count()
        ignore_changes = self._ignore_changes(step)
        index_changes(index.search, project.sources, [*ignore_changes, *changes])
        functions = FunctionTracker(project, step.number).update(files)
        index.blame.add_work(step, describe_work([it for it in files if it.origin is ChangeOrigin.AUTHOR], functions))
        change = StepChange(step, files, functions, LineBlame(project, step.number).update(files), lines_before)
        record_deletions(index, step.number, files)
        history = IndexedHistory(project, step.number)
        index.findings.follow_moves(_moves(files))
        keys = [*change.by_path, *(it.path for it in ignore_changes)]
        keys += (function_dependency(key) for it in functions for key in (it.identity, it.function.name))
        keys += (function_dependency(file.source.blob) for file in files if not file.before)
        keys += (LAYOUT_DEPENDENCY for it in files if it.status is not Status.MODIFIED or not it.source.language)
        keys.append(net_change.prompt_dependency(history.prompt_of(step.number)))
        earlier = index.findings.affected_by(keys, since=step.number - MOVE_WINDOW)
        resolved = [it for it in earlier if it.step < step.number and detectors.resolves(it, change, history)]
        for finding in (*resolved, *net_change.outdated(earlier, change, history)):
            index.findings.resolve(finding)
        found = [] if step.pruned else history.drop_stale(detectors.detect(change, history))
        for finding in net_change.judge(project, change, history, found, earlier):
            state = FindingState.RESOLVED if detectors.resolves(finding, change, history) else finding.state
            self.new_findings.append(finding._replace(session=step.session, state=state))
            index.findings.add(self.new_findings[-1])

    def _ignore_changes(self, step: Step) -> list[Change]:
        """A stored file leaves the search index while it is ignored, or is in a linked worktree."""
        changes = []
        for path, skip in step.skipped.items():
            if skip is Skip.IGNORED:
                changes.append(Change(path, path, None, None))
            elif not skip and (versions := self._project.index.steps.versions(path, step.number + 1)):
                changes += [versions[-1].change._replace(old_path=path)] if versions[-1].change.path == path else []
        return changes

    def _origin_classifier(self, step: Step) -> Callable[[Change], ChangeOrigin]:
        skipped_before = self._project.index.steps.skipped(step.number - 1) if step.skipped else {}
        by_git, unstashed = set(step.by_git), set(step.unstashed)

        def origin_of(change: Change) -> ChangeOrigin:
            if step.pruned or step.cause is Cause.SETUP:
                return ChangeOrigin.UNKNOWN
            if step.cause is Cause.RESTORE:
                return ChangeOrigin.RESTORE
            if change.path in unstashed:
                return ChangeOrigin.STASH
            if step.cause is Cause.GIT or change.path in by_git:
                return ChangeOrigin.GIT
            was_excluded = skipped_before.get(change.old_path) in (Skip.IGNORED, Skip.SPARSE, Skip.SECRET)
            return ChangeOrigin.UNKNOWN if was_excluded else ChangeOrigin.AUTHOR

        return origin_of


def _moves(files: Sequence[FileChange]) -> list[tuple[str, str]]:
    """Return the old and new path for each renamed file and for lines that moved between files."""
    pairs = {(old, it.path) for it in files for old in (it.old_path, *(path for path, _ in it.moved_from.values()))}
    return sorted((old, new) for old, new in pairs if old != new)

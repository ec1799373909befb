"""Judging what is about to be committed, with the same rules as a step. It needs no store, and records nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from driftctl import __version__
from driftctl.config.exclusions import Exclusions
from driftctl.config.settings import Settings
from driftctl.drift import detectors
from driftctl.drift.detectors import function_lost
from driftctl.drift.search_indexer import flush_search_index, index_changes
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange
from driftctl.model.findings import Finding, Kind
from driftctl.model.step_references import CheckTarget
from driftctl.model.steps import REGULAR, Cause, Change, Entry, Step, differences
from driftctl.precommit.commit_history import CommitHistory
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.removed_functions import lookup_keys
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import Sources
from driftctl.storage import layout
from driftctl.storage.database import IN_MEMORY, discard
from driftctl.storage.index.commit_cache import CommitCache
from driftctl.storage.index.index import LAYOUT
from driftctl.storage.location import Location
from driftctl.system import git
from driftctl.system.errors import DatabaseFailure, DriftError
from driftctl.system.reporter import Reporter
from driftctl.worktree.git import commits, staged

COMMITS = 200
_SWEEPING = 200
"""Files. An earlier commit with more is an import or a reformat, and is not read for functions."""
_BATCH = 100


def check(location: Location, settings: Settings, reporter: Reporter, patch: bytes | None = None) -> list[Finding]:
    """The findings on what is staged, or on a patch applied to HEAD."""
    root = commits.top_level(location.root)
    with closing(_Checker(root, settings, reporter)) as checker:
        changes = checker.staged() if patch is None else checker.patched(patch)
        return checker.judge(changes, is_staged=patch is None) if changes else []


def warm(location: Location, settings: Settings, reporter: Reporter) -> None:
    with closing(_Checker(commits.top_level(location.root), settings, reporter)) as checker:
        checker.judge([], is_staged=True)


class _Checker:
    def __init__(self, root: Path, settings: Settings, reporter: Reporter) -> None:
        self._root, self._settings, self._reporter = root, settings, reporter
        self._blobs = staged.ProjectBlobs(root)
        self._sources = Sources(self._blobs, settings.limits_parse_size)
        self._exclusions = Exclusions(settings.secrets_patterns)
        self._commits = staged.recent_commits(root, COMMITS + 1)
        self._head = self._commits[-1][0] if self._commits else None

    def close(self) -> None:
        self._blobs.close()

    def staged(self) -> list[Change]:
        changes = staged.staged_changes(self._root, self._head)
        # A first commit of that size brings in a project. It is a baseline, and not a piece of work.
        return [] if not self._head and len(changes) > _SWEEPING else changes

    def patched(self, patch: bytes) -> list[Change]:
        from driftctl.source.editing.apply_patch import apply_patch

        old = commits.files_at(self._root, self._head) if self._head else {}
        contents = apply_patch(patch, lambda path: self._blobs.read(old[path].blob) if path in old else None)
        new = {
            path: Entry(self._blobs.add(content, like=self._head or ""), old[path].mode if path in old else REGULAR)
            for path, content in contents.items()
            if content is not None
        }
        return differences({path: old[path] for path in contents.keys() & old.keys()}, new)

    def judge(self, changes: Sequence[Change], *, is_staged: bool) -> list[Finding]:
        """The cache only saves time. If it cannot be used, the same work is done in memory."""
        folder = layout.check_cache_folder(self._root)
        with ExitStack() as held:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(layout.locked(folder, self._settings.limits_lock_wait))
            except (OSError, DriftError):
                return self._judge_with(IN_MEMORY, changes, is_staged)
            try:
                return self._judge_with(folder / layout.INDEX, changes, is_staged)
            except (DatabaseFailure, git.GitFailed):  # Damaged, on a full disk, or of a commit since pruned.
                with suppress(OSError):
                    discard(folder / layout.INDEX)
        return self._judge_with(IN_MEMORY, changes, is_staged)

    def _judge_with(self, path: Path, changes: Sequence[Change], is_staged: bool) -> list[Finding]:
        settings = self._settings
        cache = CommitCache(path, f"{__version__} {LAYOUT} {settings.limits_parse_size} {settings.secrets_patterns}")
        with closing(cache.db):
            with cache.db.transaction():
                self._survey_head(cache)
            self._study_commits(cache)
            with cache.db.rolled_back():
                found = list(self._findings(cache, self._readable(changes), is_staged))
        found = [replace(it, step=0, related_steps=()) for it in found if it.kind not in settings.rules_off]
        return sorted(found, key=lambda it: (-it.severity.rank, it.kind, it.path or "", it.line or 0))

    def _findings(self, cache: CommitCache, changes: Sequence[Change], is_staged: bool) -> Iterator[Finding]:
        judged = (
            CheckTarget.PATCH if not is_staged else CheckTarget.ON_DISK if staged.is_temporary() else CheckTarget.STAGED
        )
        theirs = staged.merged_in(self._root) if is_staged else {}
        changes = pair_renames(changes, self._blobs)
        files = file_changes(changes, self._sources)
        lines = cache.search.line_count()
        index_changes(cache.search, self._sources, changes)
        history = CommitHistory(self._commits, files, cache, self._sources, self._settings, judged)
        functions = [history.with_return(it) for it in compare_functions(files).changes]
        whole = StepChange(Step(history.step, 0, time.time(), Cause.REPLAY), files, functions, {}, lines)
        # What a merge brings in is not blamed, but a function that the merged tree lacks is lost all the same.
        own = (
            replace(whole, files=[replace(it, origin=ChangeOrigin.GIT) if it.path in theirs else it for it in files])
            if theirs
            else whole
        )
        for finding in detectors.detect(own, history):
            if not (theirs and finding.kind is Kind.FUNCTION_LOST) and not detectors.resolves(finding, own, history):
                yield finding
        if theirs:
            yield from function_lost.detect(whole, history)

    def _readable(self, changes: Sequence[Change]) -> list[Change]:
        return [it for it in changes if it.alters_content and not self._exclusions.reason(it.path, REGULAR)]

    def _survey_head(self, cache: CommitCache) -> None:
        surveyed = cache.db.get("surveyed")
        if surveyed == self._head:
            return
        if surveyed and self._head:
            changes = staged.changes_between(self._root, surveyed, self._head)
        else:
            changes = differences(*(commits.files_at(self._root, it) if it else {} for it in (surveyed, self._head)))
        changes = self._readable(changes)
        for start in range(0, len(changes), _BATCH):
            index_changes(cache.search, self._sources, changes[start : start + _BATCH])
            flush_search_index(cache.search, self._sources)
            self._reporter.progress("Reading the project", min(start + _BATCH, len(changes)), len(changes))
        cache.db.put("surveyed", self._head)

    def _study_commits(self, cache: CommitCache) -> None:
        known = cache.known_commits()
        waiting = [(commit, changes) for commit, changes in self._commits[1:] if commit not in known]
        for done, (commit, changes) in enumerate(waiting, 1):
            files = [
                FileChange(
                    it.before and self._sources.of(it.old_path, it.before),
                    it.after and self._sources.of(it.path, it.after),
                )
                for it in pair_renames(self._readable(changes) if len(changes) <= _SWEEPING else [], self._blobs)
            ]
            functions = compare_functions(files).changes
            with cache.db.transaction():
                cache.add_commit(
                    commit, functions, ((it.function, lookup_keys(it.function)) for it in functions if not it.after)
                )
            self._reporter.progress("Reading recent commits", done, len(waiting))
        if len(known) > 5 * COMMITS:
            with cache.db.transaction():
                cache.keep_only(commit for commit, _ in self._commits)

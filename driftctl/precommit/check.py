"""Runs the detectors on a commit to be, a patch or a range, as if it were one step. It records nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from driftctl import __version__
from driftctl.config.exclusions import Exclusions, is_secret_unless_tracked
from driftctl.config.settings import Settings
from driftctl.drift import detectors
from driftctl.drift.search_indexer import flush_search_index, index_changes
from driftctl.model.changes import ChangeOrigin, FileChange, StepChange
from driftctl.model.findings import BROKEN_CODE_KINDS, Finding
from driftctl.model.step_references import CheckTarget, RangeTarget
from driftctl.model.steps import REGULAR, Cause, Change, Entry, Step, differences
from driftctl.precommit.commit_history import CommitHistory
from driftctl.precommit.line_hash import line_hash
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.removed_functions import lookup_keys
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import SourceCache
from driftctl.storage import layout
from driftctl.storage.database import IN_MEMORY, discard
from driftctl.storage.index.commit_cache import CommitCache
from driftctl.storage.index.index import LAYOUT
from driftctl.storage.location import Location
from driftctl.system import git
from driftctl.system.errors import DatabaseFailure, DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.private_keys import MAX_KEY_FILE, is_private_key
from driftctl.worktree.git import commits, git_crypt, staged

MAX_COMMITS = 200
_MAX_COMMIT_FILES = 200
"""Files. An earlier commit with more is an import or a reformat, and is not read for functions."""
_BATCH_SIZE = 100


def check(location: Location, settings: Settings, reporter: Reporter, patch: bytes | None = None) -> list[Finding]:
    """Return the findings on what is staged, or on a patch applied to HEAD."""
    root = commits.top_level(location.root)
    with closing(_Checker(root, settings, reporter)) as checker:
        if patch is None:
            changes = checker.staged_changes()
            target = CheckTarget.ON_DISK if staged.is_index_temporary() else CheckTarget.STAGED
        else:
            changes, target = checker.patch_changes(patch), CheckTarget.PATCH
        return checker.analyze(changes, target) if changes else []


def check_range(location: Location, settings: Settings, reporter: Reporter, revisions: str) -> list[Finding]:
    """Return the findings on the net change of `A..B` or `A...B`. Neither the index nor the checkout is read."""
    root = commits.top_level(location.root)
    base, tip = commits.ends_of_range(root, revisions)
    if git.output_or_none(root, "merge-base", base, tip) not in (base, tip, None):
        hint = revisions.replace("..", "...", 1)
        reporter.warn(
            f"The ends of {revisions} have diverged, so what only the first has counts as removed. Try {hint}."
        )
    with closing(_Checker(root, settings, reporter, base)) as checker:
        changes = staged.changes_between(root, base, tip)
        return checker.analyze(changes, RangeTarget(tip)) if changes else []


def warm_cache(location: Location, settings: Settings, reporter: Reporter) -> None:
    with closing(_Checker(commits.top_level(location.root), settings, reporter)) as checker:
        checker.analyze([], CheckTarget.STAGED)


class _Checker:
    def __init__(self, root: Path, settings: Settings, reporter: Reporter, head: str = "HEAD") -> None:
        self._root, self._settings, self._reporter = root, settings, reporter
        self._blobs = staged.ProjectBlobs(root)
        self._sources = SourceCache(self._blobs, settings.limits_parse_size)
        self._exclusions = Exclusions(settings.secrets_patterns)
        self._commits = staged.recent_commits(root, MAX_COMMITS + 1, head)
        self._head = self._commits[-1][0] if self._commits else None

    def close(self) -> None:
        self._blobs.close()

    def staged_changes(self) -> list[Change]:
        changes = staged.staged_changes(self._root, self._head)
        # A first commit of that size brings in a project. It is a baseline, and not a piece of work.
        return [] if not self._head and len(changes) > _MAX_COMMIT_FILES else changes

    def patch_changes(self, patch: bytes) -> list[Change]:
        from driftctl.source.editing.apply_patch import apply_patch

        old = commits.files_at(self._root, self._head) if self._head else {}
        contents = apply_patch(patch, lambda path: self._blobs.read(old[path].blob) if path in old else None)
        new = {
            path: Entry(self._blobs.add(content, like=self._head or ""), old[path].mode if path in old else REGULAR)
            for path, content in contents.items()
            if content is not None and (path in old or not is_secret_unless_tracked(path))
        }
        return differences({path: old[path] for path in contents.keys() & old.keys()}, new)

    def analyze(self, changes: Sequence[Change], target: CheckTarget | RangeTarget) -> list[Finding]:
        """Return the findings. The cache only saves time: if it cannot be used, the same work is done in memory."""
        cache_dir = layout.check_cache_dir(self._root)
        with ExitStack() as stack:
            try:
                cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(layout.locked(cache_dir, self._settings.limits_lock_wait))
            except (OSError, DriftError):
                return self._analyze_with_cache(IN_MEMORY, changes, target)
            try:
                return self._analyze_with_cache(cache_dir / layout.INDEX, changes, target)
            except (DatabaseFailure, git.GitFailed):  # Damaged, on a full disk, or of a commit since pruned.
                with suppress(OSError):
                    discard(cache_dir / layout.INDEX)
        return self._analyze_with_cache(IN_MEMORY, changes, target)

    def _analyze_with_cache(
        self, path: Path, changes: Sequence[Change], target: CheckTarget | RangeTarget
    ) -> list[Finding]:
        settings = self._settings
        secrets = (settings.secrets_patterns, git_crypt.filter_rules(self._root))
        cache = CommitCache(path, f"{__version__} {LAYOUT} {settings.limits_parse_size} {secrets}")
        with closing(cache.db):
            with cache.db.transaction():
                self._index_head(cache)
            self._index_commits(cache)
            with cache.db.rolled_back():
                found = list(self._findings(cache, self._analyzable(changes), target))
                findings = [self._with_line_hash(it, cache) for it in found]
        findings = [it._replace(step=0, related_steps=()) for it in findings if it.kind not in settings.rules_off]
        return sorted(findings, key=lambda it: (-it.severity.rank, it.kind, it.path or "", it.line or 0))

    def _findings(
        self, cache: CommitCache, changes: Sequence[Change], target: CheckTarget | RangeTarget
    ) -> Iterator[Finding]:
        is_commit = target in (CheckTarget.STAGED, CheckTarget.ON_DISK)
        theirs = staged.merge_head_blobs(self._root) if is_commit else {}
        changes = pair_renames(changes, self._blobs)
        files = file_changes(changes, self._sources)
        lines = cache.search.line_count()
        index_changes(cache.search, self._sources, changes)
        history = CommitHistory(self._commits, files, cache, self._sources, self._settings, target)
        functions = [history.link_to_removal(it) for it in compare_functions(files).changes]
        whole = StepChange(Step(history.step, 0, time.time(), Cause.REPLAY), files, functions, {}, lines)
        # What a merge brings in is not blamed, but a function that the merged tree lacks is lost all the same.
        own_files = [replace(it, origin=ChangeOrigin.GIT) if it.path in theirs else it for it in files]
        own = replace(whole, files=own_files) if theirs else whole
        for finding in detectors.detect(own, history):
            if not (theirs and finding.kind in BROKEN_CODE_KINDS) and not detectors.resolves(finding, own, history):
                yield finding
        if theirs:
            yield from detectors.detect_broken_code(whole, history)

    def _with_line_hash(self, finding: Finding, cache: CommitCache) -> Finding:
        if not finding.path or not (blob := cache.search.blob(finding.path)):
            return finding
        value = line_hash(self._sources.get(finding.path, blob).text, finding.line or 1)
        return finding._replace(evidence={**finding.evidence, "line_hash": value})

    def _analyzable(self, changes: Sequence[Change]) -> list[Change]:
        """Leave out secrets. To the detectors, a private key is a file that does not exist."""
        changes = [it for it in changes if it.alters_content and not self._exclusions.reason(it.path, REGULAR)]
        encrypted = git_crypt.encrypted_paths(self._root, [it.path for it in changes])
        visible = (it._replace(before=self._unless_key(it.before), after=self._unless_key(it.after)) for it in changes)
        return [it for it in visible if it.path not in encrypted and (it.before or it.after)]

    def _unless_key(self, entry: Entry | None) -> Entry | None:
        is_small = entry and self._blobs.size(entry.blob) <= MAX_KEY_FILE
        return None if entry and is_small and is_private_key(self._blobs.read(entry.blob)) else entry

    def _index_head(self, cache: CommitCache) -> None:
        indexed = cache.db.get("surveyed")
        if indexed == self._head:
            return
        if indexed and self._head:
            changes = staged.changes_between(self._root, indexed, self._head)
        else:
            changes = differences(*(commits.files_at(self._root, it) if it else {} for it in (indexed, self._head)))
        changes = self._analyzable(changes)
        for start in range(0, len(changes), _BATCH_SIZE):
            index_changes(cache.search, self._sources, changes[start : start + _BATCH_SIZE])
            flush_search_index(cache.search, self._sources)
            self._reporter.progress("Reading the project", min(start + _BATCH_SIZE, len(changes)), len(changes))
        cache.db.put("surveyed", self._head)

    def _index_commits(self, cache: CommitCache) -> None:
        known = cache.known_commits()
        pending = [(commit, changes) for commit, changes in self._commits[1:] if commit not in known]
        for done, (commit, changes) in enumerate(pending, 1):
            analyzable = self._analyzable(changes) if len(changes) <= _MAX_COMMIT_FILES else []
            files = [
                FileChange(
                    it.before and self._sources.of(it.old_path, it.before),
                    it.after and self._sources.of(it.path, it.after),
                )
                for it in pair_renames(analyzable, self._blobs)
            ]
            functions = compare_functions(files).changes
            removed = ((it.function, lookup_keys(it.function)) for it in functions if not it.after)
            with cache.db.transaction():
                cache.add_commit(commit, functions, removed)
            self._reporter.progress("Reading recent commits", done, len(pending))
        if len(known) > 5 * MAX_COMMITS:
            with cache.db.transaction():
                cache.keep_only(commit for commit, _ in self._commits)

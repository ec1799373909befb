"""The project's recent commits, as the detectors see them. Each is a step, and the checked change is the next.

The cache does not depend on their order, so after an amend or a branch switch only the new commits are analyzed.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from driftctl.config.settings import Settings
from driftctl.drift.line_blame import compute_line_delta
from driftctl.drift.search_indexer import CurrentFiles
from driftctl.model.changes import BodyVersion, DeletedBlob, FileChange, FunctionChange, LineDeltas, Removal, Version
from driftctl.model.goal import FileWork
from driftctl.model.source import Function, Source
from driftctl.model.step_references import CheckTarget, CommitReferences, RangeTarget
from driftctl.model.steps import BASELINE, Change
from driftctl.source.removed_functions import index_key, lookup_keys, similarity_to_removed
from driftctl.source.source_cache import SourceCache
from driftctl.storage.index.commit_cache import CommitCache, location_key
from driftctl.system.paths import basename

_MAX_DELETED_FILES = 10


class CommitHistory(CurrentFiles):
    """Implements the `History` protocol."""

    def __init__(
        self,
        commits: Sequence[tuple[str, Sequence[Change]]],
        files: Sequence[FileChange],
        cache: CommitCache,
        sources: SourceCache,
        settings: Settings,
        target: CheckTarget | RangeTarget,
    ) -> None:
        super().__init__(cache.search, sources)
        self.settings = settings
        self.references = CommitReferences([commit for commit, _ in commits], target)
        self.step = len(commits) + 1
        self._files = files
        self._cache = cache
        self._steps = {commit: step for step, (commit, _) in enumerate(commits, 1)}
        self._versions: dict[str, list[Version]] = defaultdict(list)
        for step, (_, changes) in enumerate(commits[1:], BASELINE + 1):
            for change in changes:
                if change.before and change.path not in self._versions:
                    original = Change(change.path, change.path, None, change.before)
                    self._versions[change.path].append(Version(BASELINE, original))
                self._versions[change.path].append(Version(step, change))

    def versions(self, path: str) -> Sequence[Version]:
        return self._versions.get(path, ())

    def has_seen_blob(self, blob: str) -> bool:
        return blob in self._blobs

    def is_made_by_git(self, step: int, path: str) -> bool:
        return False

    def last_failed_check(self) -> int | None:
        return None

    def prompt_of(self, step: int) -> int | None:
        return None

    def paths_changed_since(self, step: int, limit: int) -> Sequence[str]:
        earlier = [path for path, versions in self._versions.items() if versions[-1].step > step]
        return [*(file.path for file in self._files), *earlier][:limit]

    def earlier_bodies(self, change: FunctionChange) -> Sequence[BodyVersion]:
        assert change.before
        location, digest = location_key(change.before), change.before.digest
        bodies, step = [], self.step
        while True:
            edits = [it for it in self._cache.edits_leading_to(location) if it.digest == digest]
            earlier = [it for it in edits if self._steps.get(it.commit, step) < step]
            latest = max(earlier, key=lambda it: self._steps[it.commit], default=None)
            step = self._steps[latest.commit] if latest else BASELINE
            bodies.append(BodyVersion(step, digest))
            if not latest or not latest.old_location or not latest.old_digest:
                return bodies[::-1]
            location, digest = latest.old_location, latest.old_digest

    def has_removed_function(self, name: str) -> bool:
        return any(removal.function.name == name for removal in self._removals([index_key(name)]))

    def link_to_removal(self, change: FunctionChange) -> FunctionChange:
        """If the change adds a function that a commit removed, attach that removal to it."""
        if change.before or not change.after:
            return change
        removals = self._removals(lookup_keys(change.after))
        scored = [(similarity_to_removed(it.function, change.after), it.step, it) for it in removals]
        score, _, removal = max(scored, key=lambda it: it[:2], default=(0, 0, None))
        return replace(change, undoes=removal, identity=change.after.qualified) if score else change

    def similar_deleted_files(self, source: Source) -> Sequence[DeletedBlob]:
        """Return the latest few deleted files with the same extension, those with the same name first."""
        suffix = basename(source.path).rpartition(".")[2]
        candidates = [it for it in self._deleted_files if it.path.endswith(suffix)]
        candidates.sort(key=lambda it: (basename(it.path) != basename(source.path), -it.step))
        return candidates[:_MAX_DELETED_FILES]

    def latest_removals(self, fingerprints: Iterable[int]) -> Mapping[int, DeletedBlob]:
        return {}

    def line_deltas_around(self, step: int) -> LineDeltas:
        return self._line_deltas

    def lines_added_in_session(self, session: int) -> Mapping[int, int]:
        return {}

    def recent_work(self, limit: int) -> Iterable[FileWork]:
        """Return paths only, which is all that is known of commits, so a ticked plan item is matched by path."""
        return (FileWork(path, "", 0, 0, {}, (), 0, (), own=True) for path in self._versions)

    @cached_property
    def _blobs(self) -> set[str]:
        return {blob for _, blob in self._added_blobs}

    @cached_property
    def _added_blobs(self) -> set[tuple[int, str]]:
        versions = chain.from_iterable(self._versions.values())
        return {(step, change.after.blob) for step, change in versions if change.after}

    @cached_property
    def _deleted_files(self) -> list[DeletedBlob]:
        """Return the deleted files. One whose content the same commit added elsewhere was only renamed."""
        latest = [versions[-1] for versions in self._versions.values()]
        return [
            DeletedBlob(step, change.path, change.before.blob)
            for step, change in latest
            if change.before and not change.after and (step, change.before.blob) not in self._added_blobs
        ]

    @cached_property
    def _line_deltas(self) -> LineDeltas:
        return LineDeltas([compute_line_delta(self.step, file) for file in self._files])

    def _removals(self, keys: Sequence[int]) -> list[Removal]:
        """Return the matching removals, except those that a later commit undid."""

        def is_gone(step: int, function: Function) -> bool:
            return all(self._steps.get(commit, 0) <= step for commit in self._cache.commits_adding(function.name))

        found = ((self._steps.get(commit), function) for commit, function in self._cache.removed_functions(keys))
        return [Removal("", 0, step, function) for step, function in found if step and is_gone(step, function)]

"""The queries that a detector may make about earlier steps."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from driftctl.config.settings import Settings
from driftctl.model.changes import BodyVersion, DeletedBlob, FunctionChange, LineDeltas, Version
from driftctl.model.goal import FileWork
from driftctl.model.imports import FileTree
from driftctl.model.source import Source
from driftctl.model.step_references import StepReferences

if TYPE_CHECKING:
    from driftctl.source.modules.resolver import Resolver

MOVE_WINDOW = 2
"""Agents move code in two calls, in either order, with at most one other step between."""
LONG_MOVE_WINDOW = 12
"""A move may take this many steps, where the code is long enough that a second copy of it is no coincidence."""


class History(Protocol):
    """The history up to the step being analyzed. "Now" means the project just after that step."""

    settings: Settings
    references: StepReferences
    tree: FileTree

    @cached_property
    def resolver(self) -> "Resolver":
        """Resolves imports in `tree`. The detectors share it, and so its caches."""
        from driftctl.source.modules.resolver import Resolver  # Most steps need none, and it is slow to import.

        return Resolver(self.tree)

    def source(self, path: str, blob: str) -> Source: ...

    def current_source(self, path: str) -> Source | None:
        """Return the file as it is now, or None if it is absent or not first-party."""

    def versions(self, path: str) -> Sequence[Version]:
        """Return the earlier changes to a path, including renames from and to it, oldest first."""

    def has_seen_blob(self, blob: str) -> bool:
        """Whether any file had this content at an earlier step."""

    def is_made_by_git(self, step: int, path: str) -> bool: ...

    def last_failed_check(self) -> int | None:
        """Return the latest earlier step on which a check passed or failed, if it failed."""

    def prompt_of(self, step: int) -> int | None:
        """Return the number of the prompt that the step belongs to."""

    def paths_changed_since(self, step: int, limit: int) -> Sequence[str]:
        """Return up to `limit` paths that changed after `step`, up to now."""

    def files_with_fingerprints(self, fingerprints: Iterable[int], limit: int) -> Mapping[int, Sequence[str]]:
        """Return, for each fingerprint, up to `limit` paths that now contain it."""

    def files_containing_name(self, name: str) -> Iterable[Source]:
        """Return the code files that now contain the name."""

    def earlier_bodies(self, change: FunctionChange) -> Sequence[BodyVersion]:
        """Return the function's bodies before this step, oldest first. May be empty if its current body is new."""

    def has_removed_function(self, name: str) -> bool:
        """Whether an earlier step removed a function of this name, which is still gone."""

    def similar_deleted_files(self, source: Source) -> Sequence[DeletedBlob]:
        """Return deleted files that share lines with this one, latest first."""

    def latest_removals(self, fingerprints: Iterable[int]) -> Mapping[int, DeletedBlob]:
        """Return the latest earlier removal of a block of lines, for each fingerprint that has one."""

    def line_deltas_around(self, step: int) -> LineDeltas:
        """Return the lines added and removed so far within MOVE_WINDOW steps of `step`, which must be recent."""

    def lines_added_in_session(self, session: int) -> Mapping[int, int]:
        """Return how many lines each earlier step of the session added."""

    def recent_work(self, limit: int) -> Iterable[FileWork]:
        """Return what the latest `limit` steps did to each file."""

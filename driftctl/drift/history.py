"""What a rule may ask about the past."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from driftctl.config.settings import Settings
from driftctl.model.changes import Body, DeletedBlob, FunctionChange, TrafficLog, Version
from driftctl.model.goal import FileWork
from driftctl.model.source import Source
from driftctl.model.step_references import StepReferences

MOVE_WINDOW = 2
"""Agents move code in two calls, in either order, with at most one other step between."""


class History(Protocol):
    """The past up to the step being judged. "Now" is the project just after that step."""

    @property
    def settings(self) -> Settings: ...

    @property
    def cite(self) -> StepReferences: ...

    def source(self, path: str, blob: str) -> Source: ...

    def current(self, path: str) -> Source | None:
        """The file as it is now."""

    def versions(self, path: str) -> Sequence[Version]:
        """The earlier changes to a path, renames from and to it included, oldest first."""

    def has_seen(self, blob: str) -> bool:
        """Whether any file had this content at an earlier step."""

    def made_by_git(self, step: int, path: str) -> bool: ...

    def paths_changed_since(self, step: int, limit: int) -> Sequence[str]:
        """Some of the paths that changed after that step, up to now."""

    def files_with(self, fingerprint: int, limit: int) -> Sequence[str]:
        """Paths that now hold a fingerprint."""

    def files_naming(self, name: str) -> Iterable[Source]:
        """The code files that now hold a name."""

    def bodies_of(self, change: FunctionChange) -> Sequence[Body]:
        """Each body that a function had before this step, oldest first. May be empty if the present one is new."""

    def has_lost(self, name: str) -> bool:
        """Whether an earlier step removed a function of this name, which is still gone."""

    def deleted_files_like(self, source: Source) -> Sequence[DeletedBlob]:
        """Deleted files that share lines with this one, latest first."""

    def removed_block(self, fingerprint: int) -> DeletedBlob | None:
        """The latest earlier removal of a run of text lines."""

    def traffic_around(self, step: int) -> TrafficLog:
        """For a recent step, the traffic within MOVE_WINDOW steps of it, as far as there is any yet."""

    def session_lines(self, session: int) -> Mapping[int, int]:
        """For each earlier step of a session, how many lines it added."""

    def recent_work(self, limit: int) -> Iterable[FileWork]:
        """What the latest steps did to each file."""

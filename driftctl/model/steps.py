"""What the journal keeps beside a step. Apart from steps themselves, which hooks seldom need.

What the store records: files, steps and sessions.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeVar


class Request(NamedTuple):
    """What the user asked for, and the step that the files were at."""

    number: int
    session: int
    step: int
    text: str
    opens_session: bool


class Spend(NamedTuple):
    usd: float | None = None
    tokens: int | None = None


T = TypeVar("T")
BASELINE = 1

REGULAR = 0o100644
EXECUTABLE = 0o100755
LINK = 0o120000


class Entry(NamedTuple):
    """A file in a tree."""

    blob: str
    mode: int


class Status(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"
    RENAMED = "renamed"

    @classmethod
    def of(cls, old_path: str | None, path: str | None) -> "Status":
        if old_path is None or path is None:
            return cls.DELETED if path is None else cls.ADDED
        return cls.MODIFIED if path == old_path else cls.RENAMED


class Change(NamedTuple):
    """One file's difference between two states. Unless the file was renamed, both paths are the same."""

    path: str
    old_path: str
    before: Entry | None
    after: Entry | None

    @property
    def alters_content(self) -> bool:
        """More than the file's mode."""
        return not (self.before and self.after and (self.old_path, self.before.blob) == (self.path, self.after.blob))

    @property
    def status(self) -> Status:
        return Status.of(self.old_path if self.before else None, self.path if self.after else None)


class Cause(StrEnum):
    BASELINE = "baseline"
    EDIT = "edit"
    OUTSIDE = "outside"
    GIT = "git"
    RESTORE = "restore"
    REPLAY = "replay"
    SETUP = "setup"
    PRUNED = "pruned"
    """Never stored. The analysis gives it to a step that also holds the changes of pruned ones."""


class Skip(StrEnum):
    """Why a file is not stored. Members' names are written into steps, so they never change."""

    TOO_LARGE = "larger than limits.file_size"
    SECRET = "may hold a secret"
    UNREADABLE = "unreadable"
    SPECIAL = "not a regular file"
    BAD_NAME = "a name that git forbids"
    VANISHED = "vanished while being read"
    IGNORED = "now ignored"
    SPARSE = "outside the sparse checkout"
    MISSING = "missing from this clone"


@dataclass(frozen=True)
class Step:
    """A step, as its commit message holds it."""

    number: int
    session: int
    time: float
    cause: Cause
    actor: str | None = None
    head: str | None = None
    subject: str | None = None
    umask: int | None = None
    """Given by the baseline. Permissions are recorded only where they differ from what it yields."""
    permissions: Mapping[str, int | None] = field(default_factory=dict)
    """Changes to the unusual permissions. A folder ends in a slash; None is back to usual."""
    skipped: Mapping[str, Skip | None] = field(default_factory=dict)
    """Changes to the set of skipped paths. None is no longer skipped."""
    by_git: tuple[str, ...] = ()
    """Paths that git changed, in a step that also holds other edits."""
    unstashed: tuple[str, ...] = ()
    """Paths that came back from the stash."""
    pruned: int = 0
    """How many steps just before this one are gone. What they changed is folded into it."""

    @property
    def previous(self) -> int:
        """The step that its changes are against. 0 for the first that is kept."""
        return self.number - 1 - self.pruned


@dataclass(frozen=True)
class State:
    """Everything that is known of the project's files at one moment."""

    files: Mapping[str, Entry]
    permissions: Mapping[str, int]
    skipped: Mapping[str, Skip]
    umask: int

    def permissions_of(self, path: str) -> int:
        """The permission bits of a file, or of a folder given with its closing slash."""
        executable = path.endswith("/") or self.files[path].mode == EXECUTABLE
        return self.permissions.get(path, usual_permissions(executable, self.umask))


def usual_permissions(executable: bool, umask: int) -> int:
    return (0o777 if executable else 0o666) & ~umask


def differences(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> list[Change]:
    """Changes by path, with no renames paired."""
    paths = {path for path, _ in before.items() ^ after.items()}
    return [Change(path, path, before.get(path), after.get(path)) for path in sorted(paths)]


def edits_of(changes: Iterable[Change]) -> dict[str, Entry | None]:
    """What each path holds after the changes."""
    return {path: it.after if path == it.path else None for it in changes for path in (it.old_path, it.path)}


def changed(before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T | None]:
    """As a step records its permissions and skips."""
    return {path: after.get(path) for path, _ in before.items() ^ after.items()}


@dataclass(frozen=True)
class Session:
    number: int
    task: str | None
    request: str | None
    first_step: int | None
    last_step: int | None

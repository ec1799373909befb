"""Steps, the files in them, and the sessions that they belong to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeVar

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
        """Return whether more than the file's mode changed."""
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
    UNSEEN = "unseen"
    """In a replay of sessions, a change that a transcript shows to have happened, but not who made it."""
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
    UNSEEN = "an edit to it could not be rebuilt"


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
    """Set in the baseline. Permissions are recorded only where they differ from the umask's default."""
    permissions: Mapping[str, int | None] = field(default_factory=dict)
    """Changes to the non-default permissions. A directory ends in a slash, and None restores the default."""
    skipped: Mapping[str, Skip | None] = field(default_factory=dict)
    """Changes to the set of skipped paths. None means that a path is no longer skipped."""
    by_git: tuple[str, ...] = ()
    """Paths that git changed, in a step that also holds other edits."""
    unstashed: tuple[str, ...] = ()
    """Paths that came back from the stash."""
    existed: tuple[str, ...] = ()
    """Paths whose file was on disk before the step, ignored or under another name, and was not stored."""
    pruned: int = 0
    """The number of pruned steps just before this one. It includes their changes."""

    @property
    def previous(self) -> int:
        """Return the step that its changes are relative to, or 0 for the first remaining step."""
        return self.number - 1 - self.pruned


class StepRow(NamedTuple):
    """The fields of a step that the index holds, so that many steps can be read without their commits."""

    number: int
    session: int
    time: float
    cause: Cause
    """`PRUNED` if it also holds the changes of pruned steps."""
    actor: str | None


@dataclass(frozen=True)
class State:
    """The project's files at one moment."""

    files: Mapping[str, Entry]
    permissions: Mapping[str, int]
    skipped: Mapping[str, Skip]
    umask: int

    def permissions_of(self, path: str) -> int:
        """Return the permission bits of a file, or of a directory given with a trailing slash."""
        executable = path.endswith("/") or self.files[path].mode == EXECUTABLE
        return self.permissions.get(path, usual_permissions(executable, self.umask))


def usual_permissions(executable: bool, umask: int) -> int:
    return (0o777 if executable else 0o666) & ~umask


def differences(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> list[Change]:
    """Return the changes sorted by path, without detecting renames."""
    paths = {path for path, _ in before.items() ^ after.items()}
    return [Change(path, path, before.get(path), after.get(path)) for path in sorted(paths)]


def entries_after(changes: Iterable[Change]) -> dict[str, Entry | None]:
    """Return each changed path's new entry, or None if it is removed."""
    return {path: it.after if path == it.path else None for it in changes for path in (it.old_path, it.path)}


def changed_values(before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T | None]:
    """Return the new value of each key that differs, or None if it is removed."""
    return {path: after.get(path) for path, _ in before.items() ^ after.items()}


@dataclass(frozen=True)
class Session:
    number: int
    task: str | None
    request: str | None
    first_step: int | None
    last_step: int | None

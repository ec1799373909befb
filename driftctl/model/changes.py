"""What one step changed, in the detail that the detectors need."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

from driftctl.model.source import Function, Source
from driftctl.model.steps import Change, Status, Step

T = TypeVar("T")


class ChangeOrigin(Enum):
    """What made a change to a file. Detectors report only on changes by an AUTHOR, whether an agent or a person."""

    AUTHOR = auto()
    GIT = auto()
    STASH = auto()
    RESTORE = auto()
    UNKNOWN = auto()
    """The file was ignored when it changed, so the origin is unknown."""

    @property
    def counts_as_loss(self) -> bool:
        """Whether what it removes is lost work. What git removes still exists on another branch."""
        return self not in (ChangeOrigin.GIT, ChangeOrigin.UNKNOWN)


class Hunk(NamedTuple):
    old: range
    new: range


@dataclass(frozen=True, eq=False)
class FileChange:
    before: Source | None
    after: Source | None
    origin: ChangeOrigin = ChangeOrigin.AUTHOR
    hunks: Sequence[Hunk] = ()
    added: Sequence[int] = ()
    """The new lines, without those that were only moved, reformatted or given new names."""
    removed: Sequence[int] = ()
    """The removed lines, with the same exceptions."""
    moved_from: Mapping[int, tuple[str, int]] = field(default_factory=dict)
    """For each moved, reformatted or renamed line, its old path and line."""
    renamed: Set[int] = frozenset()
    """The lines of `moved_from` that were given new names."""
    derived: dict[str, Any] = field(default_factory=dict, init=False)
    """The results of the functions marked `once_per_change`, by name."""

    @property
    def source(self) -> Source:
        """The latest version that exists."""
        latest = self.after or self.before
        assert latest is not None
        return latest

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def old_path(self) -> str:
        return (self.before or self.source).path

    @property
    def status(self) -> Status:
        return Status.of(self.old_path if self.before else None, self.path if self.after else None)


def once_per_change(function: Callable[[FileChange], T]) -> Callable[[FileChange], T]:
    """Keep a function's result with the change, where a worker process can supply it. It must not use `origin`."""
    name = f"{function.__module__}.{function.__name__}"

    @wraps(function)
    def cached(file: FileChange) -> T:
        if name not in file.derived:
            file.derived[name] = function(file)
        result: T = file.derived[name]
        return result

    return cached


class ChangeType(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    MODIFIED = "modified"
    RENAMED = "renamed"
    MOVED = "moved"


@dataclass(frozen=True)
class Removal:
    """A function as it was when a step removed it."""

    identity: str
    added_at: int
    step: int
    function: Function


@dataclass(frozen=True)
class FunctionChange:
    change_type: ChangeType
    before: Function | None
    after: Function | None
    identity: str = ""
    added_at: int = 0
    """The step that first added the function."""
    undoes: Removal | None = None
    """If an added function existed before, the removal that it undoes."""

    @property
    def function(self) -> Function:
        latest = self.after or self.before
        assert latest is not None
        return latest


@dataclass(frozen=True)
class LineDelta:
    """Hashes of the significant lines that one step added to one file and removed from it."""

    step: int
    path: str
    added: frozenset[int]
    removed: frozenset[int]


class LineDeltas:
    """The line deltas of a few steps, indexed by line hash in order to find code that moved."""

    def __init__(self, entries: Sequence[LineDelta]) -> None:
        self._entries = {(it.step, it.path): it for it in entries}
        self._additions: dict[int, list[LineDelta]] = defaultdict(list)
        self._removals: dict[int, list[LineDelta]] = defaultdict(list)
        for entry in entries:
            for line in entry.added:
                self._additions[line].append(entry)
            for line in entry.removed:
                self._removals[line].append(entry)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def get(self, step: int, path: str) -> LineDelta:
        return self._entries.get((step, path)) or LineDelta(step, path, frozenset(), frozenset())

    def additions(self, line_hash: int) -> Sequence[LineDelta]:
        return self._additions.get(line_hash, ())

    def removals(self, line_hash: int) -> Sequence[LineDelta]:
        return self._removals.get(line_hash, ())


@dataclass(frozen=True)
class StepChange:
    step: Step
    files: Sequence[FileChange]
    functions: Sequence[FunctionChange]
    removed_blame: Mapping[str, Mapping[int, int]]
    """The step that had added each removed line, by old path and line. Baseline lines are left out."""
    project_lines: int
    """The number of lines in first-party files before the step."""

    @property
    def number(self) -> int:
        return self.step.number

    @property
    def authored(self) -> list[FileChange]:
        return [file for file in self.files if file.origin is ChangeOrigin.AUTHOR]

    @cached_property
    def by_path(self) -> Mapping[str, FileChange]:
        """Each file under both its old path and its new one."""
        return {path: file for file in self.files for path in (file.old_path, file.path)}

    @cached_property
    def authored_by_path(self) -> Mapping[str, FileChange]:
        return {path: file for path, file in self.by_path.items() if file.origin is ChangeOrigin.AUTHOR}

    def outermost(self, change_type: ChangeType) -> list[FunctionChange]:
        """Return the authored function changes of one type, without those inside a function that changed that way."""
        matching = [it for it in self.functions if it.change_type is change_type]
        names = {(it.function.path, it.function.qualified) for it in matching}
        outer = (it for it in matching if (it.function.path, it.function.container) not in names)
        return [it for it in outer if it.function.path in self.authored_by_path]


class Version(NamedTuple):
    step: int
    change: Change


class BodyVersion(NamedTuple):
    """One version of a function's body, and the step that wrote it."""

    step: int
    digest: str | None
    """None if a syntax error made the body uncertain."""


class DeletedBlob(NamedTuple):
    """A file or a run of lines that a step removed."""

    step: int
    path: str
    blob: str

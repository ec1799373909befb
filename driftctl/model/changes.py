"""What one step did, in the detail that the rules need."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from driftctl.model.source import Function, Source
from driftctl.model.steps import Change, Status, Step


class ChangeOrigin(Enum):
    """Who made a change to a file. Only an author is ever blamed."""

    AUTHOR = auto()
    GIT = auto()
    STASH = auto()
    RESTORE = auto()
    UNWATCHED = auto()
    """The file was being ignored, so nobody knows."""


class Hunk(NamedTuple):
    old: range
    new: range


@dataclass(frozen=True, eq=False)
class FileChange:
    before: Source | None
    after: Source | None
    maker: ChangeOrigin = ChangeOrigin.AUTHOR
    hunks: Sequence[Hunk] = ()
    added: Sequence[int] = ()
    """Lines that are new: not moved, reformatted or given new names."""
    removed: Sequence[int] = ()
    """Lines that are gone, by the same measure."""
    carried: Mapping[int, tuple[str, int]] = field(default_factory=dict)
    """For each moved, reformatted or renamed line, its path and line before."""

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
    born: int
    step: int
    function: Function


@dataclass(frozen=True)
class FunctionChange:
    fate: ChangeType
    before: Function | None
    after: Function | None
    identity: str = ""
    born: int = 0
    """The step that first added it."""
    returns: Removal | None = None
    """For an added function that existed once before."""

    @property
    def function(self) -> Function:
        latest = self.after or self.before
        assert latest is not None
        return latest


@dataclass(frozen=True)
class LineDelta:
    """Hashes of the telling lines that one step put into one file and took out of it."""

    step: int
    path: str
    arrived: frozenset[int]
    left: frozenset[int]


class TrafficLog:
    """The traffic of a few steps, to be looked up by line."""

    def __init__(self, entries: Sequence[LineDelta]) -> None:
        self._entries = {(it.step, it.path): it for it in entries}
        self._arrivals: dict[int, list[LineDelta]] = defaultdict(list)
        self._departures: dict[int, list[LineDelta]] = defaultdict(list)
        for entry in entries:
            for line in entry.arrived:
                self._arrivals[line].append(entry)
            for line in entry.left:
                self._departures[line].append(entry)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def of(self, step: int, path: str) -> LineDelta:
        return self._entries.get((step, path)) or LineDelta(step, path, frozenset(), frozenset())

    def arrivals(self, line: int) -> Sequence[LineDelta]:
        return self._arrivals.get(line, ())

    def departures(self, line: int) -> Sequence[LineDelta]:
        return self._departures.get(line, ())


@dataclass(frozen=True)
class StepChange:
    step: Step
    files: Sequence[FileChange]
    functions: Sequence[FunctionChange]
    lost_origins: Mapping[str, Mapping[int, int]]
    """By old path and line, the step that had added each removed line. Baseline lines are left out."""
    project_lines: int
    """Lines of the project's own writing before the step."""

    @property
    def number(self) -> int:
        return self.step.number

    @property
    def blamed(self) -> list[FileChange]:
        return [file for file in self.files if file.maker is ChangeOrigin.AUTHOR]

    @cached_property
    def by_path(self) -> Mapping[str, FileChange]:
        """Under its old path and its new one."""
        return {path: file for file in self.files for path in (file.old_path, file.path)}

    def outermost(self, fate: ChangeType) -> list[FunctionChange]:
        """What an author did to functions, less those that merely share the fate of a function around them."""
        found = [it for it in self.functions if it.fate is fate]
        places = {(it.function.path, it.function.qualified) for it in found}
        blamed = {path for path, file in self.by_path.items() if file.maker is ChangeOrigin.AUTHOR}
        return [
            it for it in found if it.function.path in blamed and (it.function.path, it.function.container) not in places
        ]

    def without(self, paths: Collection[str | None]) -> "StepChange":
        return replace(self, files=[file for file in self.files if file.path not in paths])


class Version(NamedTuple):
    step: int
    change: Change


class Body(NamedTuple):
    step: int
    """The step that wrote it."""
    digest: str | None
    """None while a syntax error made it uncertain."""


class DeletedBlob(NamedTuple):
    """A file or a run of lines that a step removed."""

    step: int
    path: str
    blob: str

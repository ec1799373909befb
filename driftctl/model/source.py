"""One version of one file, as the rules see it."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import Protocol


class FileKind(Enum):
    CODE = auto()
    """In a language that is parsed."""
    TEXT = auto()
    DATA = auto()
    """Tables, licences, binary files and text that is too large to read."""
    GENERATED = auto()
    """Looks like a tool's output, by its header, its folder or its line length."""
    FOREIGN = auto()
    """Surely not the project's own writing: vendored, a lock file, minified, or a link."""


@dataclass(frozen=True)
class Code:
    """Tokens without comments or layout."""

    tokens: Sequence[str]
    shape: str
    """One character for each token. All names share one, and all literals another."""
    starts: Sequence[int]
    """For each line, and for the end, how many tokens come before it."""

    def line_of(self, token: int) -> int:
        return bisect_right(self.starts, token) - 1

    def shape_of(self, line: int) -> str:
        return self.shape[self.starts[line] : self.starts[line + 1]]

    def tokens_of(self, line: int) -> Sequence[str]:
        return self.tokens[self.starts[line] : self.starts[line + 1]]


@dataclass(frozen=True)
class FunctionLocation:
    """Where a function is. Lines count from 1, and include decorators."""

    path: str
    name: str
    container: str
    start_line: int
    end_line: int

    @property
    def lines(self) -> range:
        """As indexes, from 0."""
        return range(self.start_line - 1, self.end_line)

    @property
    def qualified(self) -> str:
        return f"{self.container}.{self.name}" if self.container else self.name


@dataclass(frozen=True, eq=False)
class Function(FunctionLocation):
    start_byte: int
    end_byte: int
    header: tuple[str, ...]
    """The tokens before the body: decorators, modifiers, name and parameters."""
    parameters: tuple[str, ...]
    body: tuple[str, ...]
    digest: str
    """Of the body's tokens and block structure."""
    nested: bool
    """Defined inside another function."""
    broken: bool
    """Holds a syntax error, so its extent may be wrong."""

    @property
    def calls(self) -> set[str]:
        """The names in the body that a bracket follows."""
        return {token for token, following in pairwise(self.body) if following == "(" and token[-1].isalnum()}

    # Two functions can agree in every field of Place, as on one minified line, and still be two.
    __eq__ = object.__eq__
    __hash__ = object.__hash__


@dataclass(frozen=True)
class Outline:
    functions: tuple[Function, ...] = ()
    errors: int = 0


class Source(Protocol):
    """Every property is worked out when it is first asked for. Indexes of lines count from 0."""

    @property
    def path(self) -> str: ...
    @property
    def blob(self) -> str: ...
    @property
    def nature(self) -> FileKind: ...
    @property
    def language(self) -> str | None: ...
    @property
    def raw(self) -> bytes:
        """Empty for a file that is not read."""

    @property
    def text(self) -> str: ...
    @property
    def lines(self) -> Sequence[str]: ...
    @property
    def keys(self) -> Sequence[str]:
        """Each line without its layout."""

    @property
    def code(self) -> Code: ...
    @property
    def outline(self) -> Outline: ...
    @property
    def prints(self) -> Sequence[tuple[int, int]]:
        """Fingerprints for finding copies, each with the line where it starts."""

    @property
    def print_counts(self) -> Mapping[int, int]: ...
    @property
    def imports(self) -> Set[int]:
        """The lines that import something."""


def is_first_party(source: Source | None) -> bool:
    return source is not None and source.nature in (FileKind.CODE, FileKind.TEXT)

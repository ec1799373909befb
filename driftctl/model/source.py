"""One version of one file, as the detectors see it."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, fields
from enum import Enum, auto
from itertools import pairwise, starmap
from operator import attrgetter
from typing import Any, Protocol


class FileKind(Enum):
    CODE = auto()
    """Written in a language that driftctl parses."""
    TEXT = auto()
    DATA = auto()
    """Tables, licenses, binary files and text that is too large to read."""
    GENERATED = auto()
    """Probably a tool's output, judging by its header, its folder or its line length."""
    FOREIGN = auto()
    """Certainly not written for the project: vendored code, a lock file, minified code or a symlink."""


@dataclass(frozen=True)
class Code:
    """Tokens without comments or layout."""

    tokens: Sequence[str]
    shape: str
    """One character for each token. All names map to the same character, and all literals to another."""
    starts: Sequence[int]
    """The index of each line's first token, followed by the total number of tokens."""
    is_closed: bool = False
    """Whether it is known that no string or comment is left open, which later text could close."""

    def line_of(self, token: int) -> int:
        return bisect_right(self.starts, token) - 1

    def unclosed_brackets(self, lines: range | None = None) -> list[int]:
        """Return how many more brackets of each kind open than close."""
        shape = self.shape[self.starts[lines.start] : self.starts[lines.stop]] if lines else self.shape
        return [shape.count(opening) - shape.count(closing) for opening, closing in ("()", "[]", "{}")]

    def shape_of(self, line: int) -> str:
        return self.shape[self.starts[line] : self.starts[line + 1]]

    def tokens_of(self, line: int) -> Sequence[str]:
        return self.tokens[self.starts[line] : self.starts[line + 1]]


@dataclass(frozen=True)
class Fingerprints:
    """Hashes for finding copies. Iterating gives each with the line where it starts."""

    hashes: Sequence[int]
    lines: Sequence[int]

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.hashes, self.lines, strict=True)


@dataclass(unsafe_hash=True)
class FunctionLocation:
    """Where a function is. Lines count from 1, and include decorators.

    It is never changed. It is not frozen only because that makes it five times slower to create.
    """

    path: str
    name: str
    container: str
    start_line: int
    end_line: int

    @property
    def lines(self) -> range:
        """The function's lines as indexes from 0."""
        return range(self.start_line - 1, self.end_line)

    @property
    def qualified(self) -> str:
        return f"{self.container}.{self.name}" if self.container else self.name

    @property
    def class_name(self) -> str:
        """The innermost container."""
        return self.container.rpartition(".")[2]


@dataclass(eq=False)
class Function(FunctionLocation):
    start_byte: int
    end_byte: int
    header: tuple[str, ...]
    """The tokens before the body: decorators, modifiers, name and parameters."""
    parameters: tuple[str, ...]
    body: tuple[str, ...]
    digest: str
    """A hash of the body's tokens and block structure."""
    nested: bool
    """Whether it is defined inside another function."""
    broken: bool
    """Whether it contains a syntax error, in which case its extent may be wrong."""

    @property
    def calls(self) -> set[str]:
        """The names in the body that are followed by an opening parenthesis."""
        return {token for token, following in pairwise(self.body) if following == "(" and token[-1].isalnum()}

    # Compare by identity: two functions on one minified line can agree in every field of FunctionLocation.
    __eq__ = object.__eq__
    __hash__ = object.__hash__


@dataclass(frozen=True)
class Outline:
    functions: tuple[Function, ...] = ()
    error_lines: tuple[range, ...] = ()
    """The line indexes of each place that the grammar rejects. The code may be valid all the same."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the functions as tuples, which is twice as fast."""
        return _load_outline, (list(map(_FUNCTION_FIELDS, self.functions)), self.error_lines)

    @property
    def errors(self) -> int:
        return len(self.error_lines)

    def functions_at(self, line: int) -> list[Function]:
        """Return the functions that contain a line index, outermost first."""
        return [function for function in self.functions if function.start_line <= line + 1 <= function.end_line]


_FUNCTION_FIELDS = attrgetter(*(it.name for it in fields(Function)))


def _load_outline(functions: Sequence[tuple[Any, ...]], error_lines: tuple[range, ...]) -> Outline:
    return Outline(tuple(starmap(Function, functions)), error_lines)


class Source(Protocol):
    """One version of a file. Derived properties are computed on first use. Line indexes count from 0."""

    @property
    def path(self) -> str: ...
    @property
    def blob(self) -> str: ...
    @property
    def kind(self) -> FileKind: ...
    @property
    def language(self) -> str | None: ...
    @property
    def raw(self) -> bytes:
        """The content, or empty for a file that is not read."""

    @property
    def text(self) -> str: ...
    @property
    def lines(self) -> Sequence[str]: ...
    @property
    def keys(self) -> Sequence[str]:
        """Each line without the whitespace and punctuation that a formatter may change."""

    @property
    def code(self) -> Code: ...
    @property
    def outline(self) -> Outline: ...
    @property
    def fingerprints(self) -> Fingerprints: ...
    @property
    def fingerprint_counts(self) -> Mapping[int, int]: ...
    @property
    def imports(self) -> Set[int]:
        """The lines that import something."""


def is_first_party(source: Source | None) -> bool:
    return source is not None and source.kind in (FileKind.CODE, FileKind.TEXT)

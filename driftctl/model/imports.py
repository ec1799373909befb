"""References from one file to the names and modules of others, and the files that they are resolved against."""

from collections.abc import Sequence, Set
from typing import NamedTuple, Protocol

from driftctl.model.source import Source
from driftctl.model.steps import Entry

RESOLVED_LANGUAGES = ("python", "javascript", "typescript", "tsx", "go")


class Reference(NamedTuple):
    module: str
    """As the import spells it. Empty for a name that is used without an import."""
    name: str
    """Empty for a reference to the module itself."""
    line: int
    """Counted from 1."""
    verb: str = "import"
    """What the line does with it: "import", "export", "call" or "use"."""
    optional: bool = False
    """Whether the code expects that it may fail."""


class BrokenReference(NamedTuple):
    """A reference that resolved before a change, and no longer does."""

    path: str
    reference: Reference
    origin: str
    """The file that had the name, or was the module, before the change."""
    cause: str
    """The old path of the changed file that broke it: the origin, a file that re-exported it, or the importer."""
    is_module_missing: bool
    certain: bool
    searched: tuple[str, ...]
    """The files in which the name was looked for."""


class LostNames(NamedTuple):
    """What a module's earlier version had, and its later one lacks."""

    language: str
    exported: Set[str]
    declared: Set[str]


class FileTree(Protocol):
    """Every file of a project at one moment, whatever its kind."""

    def entry(self, path: str) -> Entry | None: ...

    def read(self, path: str, entry: Entry) -> Source:
        """Return a version of a file. Generated code is parsed like any other."""

    def files_in(self, folder: str) -> Sequence[str]:
        """Return the paths directly in the folder."""

    def files_below(self, folder: str, limit: int) -> Sequence[str]:
        """Return up to `limit` paths at any depth below a folder other than the root."""

    def files_named(self, name: str) -> Sequence[str]: ...

    def files_with_word(self, word: str) -> Sequence[str]:
        """Return the paths of the first-party code that contains the word, and perhaps some others."""

"""The files of a project as the resolver reads them: parsed on demand, and with a change applied or taken back."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from driftctl.config.exclusions import gitignore_matcher
from driftctl.model.imports import FileTree
from driftctl.model.source import Source
from driftctl.model.steps import LINK, Entry
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename, folder_of, folders_above
from driftctl.text.jsonc import parse_with_trailing_commas


class ChangedTree(FileTree):
    """Another tree, in which some files are replaced, added or (given as None) removed."""

    def __init__(self, base: FileTree, entries: Mapping[str, Entry | None]) -> None:
        self._base, self._entries = base, entries
        self._present = [path for path, entry in entries.items() if entry]

    def entry(self, path: str) -> Entry | None:
        return self._entries[path] if path in self._entries else self._base.entry(path)

    def read(self, path: str, entry: Entry) -> Source:
        return self._base.read(path, entry)

    def files_in(self, folder: str) -> Sequence[str]:
        return self._merged(self._base.files_in(folder), [it for it in self._present if folder_of(it) == folder])

    def files_below(self, folder: str, limit: int) -> Sequence[str]:
        added = [it for it in self._present if it.startswith(f"{folder}/")]
        return self._merged(self._base.files_below(folder, limit + len(self._entries)), added)[:limit]

    def files_named(self, name: str) -> Sequence[str]:
        return self._merged(self._base.files_named(name), [it for it in self._present if basename(it) == name])

    def files_with_word(self, word: str) -> Sequence[str]:
        return self._merged(self._base.files_with_word(word), self._present)

    def _merged(self, paths: Collection[str], added: Collection[str]) -> list[str]:
        return sorted({*(it for it in paths if it not in self._entries), *added})


class Files:
    """Caches the questions that resolution asks of a tree."""

    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self._sources: dict[str, Source | None] = {}
        self._folders: dict[str, list[str]] = {}
        self._is_folder = {"": True}
        self._json: dict[str, Mapping[str, Any]] = {}

    def source(self, path: str) -> Source | None:
        if path not in self._sources:
            self._sources[path] = self.tree.read(path, entry) if (entry := self.tree.entry(path)) else None
        return self._sources[path]

    def text(self, path: str) -> str:
        return source.text if self.exists(path) and (source := self.source(path)) else ""

    def json(self, path: str) -> Mapping[str, Any]:
        """Return a file's object, in which comments are allowed. It is empty if the file is missing or malformed."""
        if path not in self._json:
            try:
                value = parse_with_trailing_commas(self.text(path))
            except (ValueError, RecursionError):
                value = None
            self._json[path] = as_object(value)
        return self._json[path]

    def in_folder(self, folder: str) -> Sequence[str]:
        if folder not in self._folders:
            self._folders[folder] = list(self.tree.files_in(folder))
        return self._folders[folder]

    def exists(self, path: str) -> bool:
        return path in self.in_folder(folder_of(path))

    def is_folder(self, path: str) -> bool:
        if path not in self._is_folder:
            self._is_folder[path] = bool(self.tree.files_below(path, 1))
        return self._is_folder[path]

    def with_stem(self, path: str) -> list[str]:
        """Return the files whose path is this one and one or more suffixes."""
        start = f"{path}."
        return [it for it in self.in_folder(folder_of(path)) if it.startswith(start)]

    def may_exist_unlisted(self, *paths: str) -> bool:
        """Whether one of the paths may be on disk all the same: ignored, behind a link, or in a submodule."""
        submodules = re.findall(r"^\s*path\s*=\s*(.+?)\s*$", self.text(".gitmodules"), re.MULTILINE)
        for path in paths:
            for folder in (*folders_above(path), ""):
                entry = self.tree.entry(folder) if self.exists(folder) else None
                if folder in submodules or (entry and entry.mode == LINK):
                    return True
                if _may_ignore(self.text(join(folder, ".gitignore")))(path.removeprefix(f"{folder}/")):
                    return True
        return False


@lru_cache(maxsize=32)
def _may_ignore(rules: str) -> Callable[[str], bool]:
    try:
        return lru_cache(gitignore_matcher(rules.splitlines(), ""))
    except DriftError:  # git skips a malformed pattern, and the other patterns still apply.
        return lambda _: True


def as_object(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


@lru_cache(maxsize=1024)
def join(*parts: str) -> str:
    """Join and normalize a path. The root is the empty string."""
    path = posixpath.normpath("/".join(filter(None, parts)))
    return "" if path == "." else path


def folders_up_to_root(path: str) -> list[str]:
    return [*folders_above(path), ""]

"""Updates and queries the search index, which records the fingerprints and words in each file."""

import marshal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from driftctl.drift.history import History
from driftctl.model.imports import FileTree
from driftctl.model.source import Source, is_first_party
from driftctl.model.steps import Change, Entry
from driftctl.source.search_terms import name_term, search_terms
from driftctl.source.source_cache import FileVersion, SourceCache
from driftctl.storage.index.search import SearchIndex, fingerprint_terms
from driftctl.system.errors import DatabaseFailure, DriftError
from driftctl.system.paths import encode
from driftctl.text.fingerprints import distinct_shape_fingerprints
from driftctl.text.path_kinds import is_documentation
from driftctl.text.quick_shape import quick_shape
from driftctl.text.words import NAME

_MAX_STALE_FILES = 200
"""A search for a name has to read each file whose words are out of date in the index, so their number is limited."""


class IndexedTree(FileTree):
    """The index must not change while this is in use."""

    def __init__(self, search: SearchIndex, sources: SourceCache) -> None:
        self._search, self._sources = search, sources
        self._candidates: dict[str, list[tuple[str, str]]] = {}

    def entry(self, path: str) -> Entry | None:
        return self._search.tree.entry(path)

    def read(self, path: str, entry: Entry) -> Source:
        return self._sources.even_if_generated(path, entry).as_caller()

    def files_in(self, folder: str) -> Sequence[str]:
        return self._search.tree.files_in(folder)

    def files_below(self, folder: str, limit: int) -> Sequence[str]:
        return self._search.tree.files_below(folder, limit)

    def files_named(self, name: str) -> Sequence[str]:
        return self._search.tree.files_named(name)

    def files_with_word(self, word: str) -> Sequence[str]:
        return [path for path, _ in self._code_candidates(word)]

    def files_containing_name(self, name: str, *, notebooks: bool = False) -> Iterator[FileVersion]:
        """Yield the code files that contain the name, sorted by path."""
        raw = encode(name)
        for path, blob in self._code_candidates(name):
            source = self._sources.get(path, blob).as_caller() if notebooks else self._sources.get(path, blob)
            if source.language and raw in source.raw:
                yield source

    def _code_candidates(self, text: str) -> list[tuple[str, str]]:
        if text not in self._candidates:
            found = self._search.files_with_term(name_term(max(NAME.findall(text), key=len, default="")))
            self._candidates[text] = sorted([*self._stale_code, *(it for it in found if not is_documentation(it[0]))])
        return self._candidates[text]

    @cached_property
    def _stale_code(self) -> list[tuple[str, str]]:
        """A stale file may contain any name. Documentation is often the larger part of those."""
        return [it for it in self._search.stale_files() if not is_documentation(it[0])]


class CurrentFiles(History):
    """Implements the methods that query the files as they are now."""

    def __init__(self, search: SearchIndex, sources: SourceCache) -> None:
        self._search = search
        self._sources = sources
        self.tree = self._indexed = IndexedTree(search, sources)

    def source(self, path: str, blob: str) -> Source:
        return self._sources.get(path, blob)

    def current_source(self, path: str) -> Source | None:
        blob = self._search.blob(path)
        return self._sources.get(path, blob) if blob else None

    def files_with_fingerprints(self, fingerprints: Iterable[int], limit: int) -> Mapping[int, Sequence[str]]:
        return self._search.files_with_fingerprints(fingerprints, limit)

    def files_containing_name(self, name: str) -> Iterator[Source]:
        return self._indexed.files_containing_name(name, notebooks=True)


def index_changes(search: SearchIndex, sources: SourceCache, changes: Sequence[Change]) -> None:
    entries = {change.old_path: None for change in changes} | {change.path: change.after for change in changes}
    search.tree.update(entries)
    for path, entry in entries.items():
        old_blob = search.blob(path)
        old = set(sources.get(path, old_blob).fingerprints.hashes if old_blob else ())
        if entry and is_first_party((source := sources.of(path, entry)).as_caller()):
            search.put(path, source.blob, _count_lines(source), old, set(source.fingerprints.hashes))
        elif old_blob:
            search.put(path, None, 0, old, set())
    if search.count_stale() > _MAX_STALE_FILES:
        flush_search_index(search, sources)


def index_in_bulk(
    search: SearchIndex, sources: SourceCache, changes: Sequence[Change], results: Mapping[str, bytes]
) -> None:
    """Add new files, given any `results` of `bulk_entry` by path. A known path takes the slower way."""
    known = {it.path: it for it in changes if search.has_row(it.path)}
    index_changes(search, sources, list(known.values()))
    files = [(it.path, it.after) for it in changes if it.after and it.path not in known]
    search.tree.update(dict(files))
    packed = (results.get(path) or bulk_entry(sources, (path, entry)) for path, entry in files)
    pairs = zip(files, map(marshal.loads, packed), strict=True)
    search.put_in_bulk((path, entry.blob, fields) for (path, entry), fields in pairs if fields)


def bulk_entry(sources: SourceCache, file: tuple[str, Entry]) -> bytes:
    """Return a file's fields for `put_in_bulk`, or None if it is not indexed, marshaled for a worker to send."""
    try:
        source = sources.of(*file)
    except DatabaseFailure:
        raise
    except DriftError:  # One damaged blob must not keep other files out of the index. `store verify` reports it.
        source = None
    if not source or not is_first_party(source.as_caller()):
        return marshal.dumps(None)
    shape = source.grammar and quick_shape(source.raw, source.grammar.syntax)
    fingerprints = distinct_shape_fingerprints(shape) if shape else set(source.fingerprints.hashes)
    return marshal.dumps((_count_lines(source), fingerprint_terms(fingerprints), search_terms(source.as_caller())))


def flush_search_index(search: SearchIndex, sources: SourceCache) -> None:
    def terms_of(path: str, blob: str) -> str:
        try:
            return search_terms(sources.get(path, blob).as_caller())
        except DatabaseFailure:
            raise
        except DriftError:  # The damaged blob is reported when its step is analyzed.
            return ""

    search.reindex_words(terms_of)


def _count_lines(source: Source) -> int:
    """A notebook's lines are mostly output, and do not count toward the size of the project."""
    return source.raw.count(b"\n") + (source.raw[-1:] not in b"\n") if is_first_party(source) else 0

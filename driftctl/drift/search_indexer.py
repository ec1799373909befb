"""Keeping the index's record of which files hold which fingerprints and words."""

import marshal
from collections.abc import Iterator, Mapping, Sequence, Set

from driftctl.model.source import Source, is_first_party
from driftctl.model.steps import Change, Entry
from driftctl.source.keywords import name_term, search_terms
from driftctl.source.source_cache import FileVersion, Sources
from driftctl.storage.index.search import Digest, SearchIndex, print_term
from driftctl.system.errors import DatabaseFailure, DriftError
from driftctl.system.paths import encode
from driftctl.text.words import NAME

Ready = Mapping[tuple[str, str], bytes]
"""What another process has worked out, by path and blob."""

_MOST_BEHIND = 200
"""Files. A search for a name reads this many at most beside asking the index."""


class SurveyedFiles:
    """The part of a `History` that is about the files as they are now."""

    def __init__(self, survey: SearchIndex, sources: Sources) -> None:
        self._survey = survey
        self._sources = sources

    def source(self, path: str, blob: str) -> Source:
        return self._sources.get(path, blob)

    def current(self, path: str) -> Source | None:
        blob = self._survey.blob(path)
        return self._sources.get(path, blob) if blob else None

    def files_with(self, fingerprint: int, limit: int) -> Sequence[str]:
        return self._survey.files_with(fingerprint, limit)

    def files_naming(self, name: str) -> Iterator[Source]:
        return files_naming(self._survey, self._sources, name)


def survey_changes(survey: SearchIndex, sources: Sources, changes: Sequence[Change]) -> None:
    now = {change.old_path: None for change in changes} | {change.path: change.after for change in changes}
    for path, entry in now.items():
        old_blob = survey.blob(path)
        old = sources.get(path, old_blob).print_counts.keys() if old_blob else set[int]()
        if entry and is_first_party(source := sources.of(path, entry)):
            survey.put(path, source.blob, len(source.lines), old, source.print_counts.keys())
        elif old_blob:
            survey.put(path, None, 0, old, set())
    if survey.count_behind() > _MOST_BEHIND:
        flush_search_index(survey, sources)


def survey_in_bulk(survey: SearchIndex, sources: Sources, changes: Sequence[Change], ready: Ready) -> None:
    """For files that are all new to the survey."""
    files = [(it.path, it.after) for it in changes if it.after]
    digests = (ready.get((path, entry.blob)) or digest(sources, path, entry) for path, entry in files)
    survey.put_in_bulk(
        (path, entry.blob, Digest(*found))
        for (path, entry), found in zip(files, map(marshal.loads, digests), strict=True)
        if found
    )


def digest(sources: Sources, path: str, entry: Entry) -> bytes:
    """In a form that another process can deliver."""
    try:
        source = sources.of(path, entry)
    except DatabaseFailure:
        raise
    except DriftError:  # One damaged blob must not keep its neighbours out. `store verify` reports it.
        source = None
    if not source or not is_first_party(source):
        return marshal.dumps(None)
    prints = " ".join(map(print_term, source.print_counts))
    return marshal.dumps((len(source.lines), prints, " ".join(search_terms(source))))


def flush_search_index(survey: SearchIndex, sources: Sources) -> None:
    def terms_of(path: str, blob: str) -> Set[str]:
        try:
            return search_terms(sources.get(path, blob))
        except DatabaseFailure:
            raise
        except DriftError:  # The step that holds the damaged blob reports it.
            return set()

    survey.enter_words(terms_of)


def files_naming(survey: SearchIndex, sources: Sources, name: str) -> Iterator[FileVersion]:
    """The code files that now hold a name, in the order of their paths."""
    word, raw = max(NAME.findall(name), key=len, default=""), encode(name)
    for path, blob in survey.may_hold(name_term(word)):
        if (source := sources.get(path, blob)).language and raw in source.raw:
            yield source

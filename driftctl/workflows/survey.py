"""Keeping the index's record of which files hold which fingerprints and words."""

from collections.abc import Sequence, Set

from driftctl.changes.sources import Sources
from driftctl.changes.work import search_terms
from driftctl.journal.survey import Survey
from driftctl.model.errors import DatabaseFailure, DriftError
from driftctl.model.source import is_own_writing
from driftctl.model.steps import Change

_MOST_BEHIND = 60
"""Files. A search for a name reads this many at most beside asking the index."""


def survey_changes(survey: Survey, sources: Sources, changes: Sequence[Change]) -> None:
    now = {change.old_path: None for change in changes} | {change.path: change.after for change in changes}
    for path, entry in now.items():
        old_blob = survey.blob(path)
        old = sources.get(path, old_blob).print_counts.keys() if old_blob else set[int]()
        if entry and is_own_writing(source := sources.of(path, entry)):
            new = source.print_counts.keys()
            survey.put(path, source.blob, len(source.lines), new - old, old - new)
        elif old_blob:
            survey.put(path, None, 0, set(), old)
    if len(survey.behind()) > _MOST_BEHIND:
        enter_words(survey, sources)


def enter_words(survey: Survey, sources: Sources) -> None:
    def terms_of(path: str, blob: str) -> Set[str]:
        try:
            return search_terms(sources.get(path, blob))
        except DatabaseFailure:
            raise
        except DriftError:  # The step that holds the damaged blob reports it.
            return set()

    survey.enter_words(terms_of)

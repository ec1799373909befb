"""The journal by itself, without the store's lock: nothing that an agent does waits for a receiver."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from driftctl.journal.events import Journal
from driftctl.snapshots.store import JOURNAL
from driftctl.workflows.location import Location

_HOOKS_PATIENCE = 1.0
"""Seconds. What a busy journal keeps out now, the next hook takes in."""


def impatient_journal(location: Location) -> Journal:
    return Journal(location.store / JOURNAL, durable=False, patience=_HOOKS_PATIENCE)


@contextmanager
def journal_of(location: Location, *, in_hook: bool = False) -> Iterator[Journal | None]:
    """None if nothing has been recorded."""
    if not (location.store / JOURNAL).exists():
        yield None
        return
    journal = impatient_journal(location) if in_hook else Journal(location.store / JOURNAL)
    with closing(journal.db):
        yield journal

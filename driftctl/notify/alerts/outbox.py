"""Which alerts are owed, and to whom. It is in the journal, and holds neither their text nor any URL."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import LOOP_KINDS
from driftctl.notify import background
from driftctl.notify.background import ENQUEUE_TIMEOUT
from driftctl.storage.database import Database
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal, open_existing_journal
from driftctl.storage.journal.notify_queries import GuardNote, Subject, Topic
from driftctl.storage.layout import ALERTS_ON
from driftctl.storage.location import Location

OVER_LIMIT = "over-limit"
_OUTBOX, _BACKLOG, _POSTED = "alerts_outbox", "alerts_backlog", "alerts_posted"
_KEPT_FOR = 86400
_MOST_WAITING = 200
_BURST = 5.0
_REMEMBERED = 4 * notify_queries.LATEST


class QueuedAlert(NamedTuple):
    """One alert for one receiver."""

    topic: str
    id: str
    receiver: str
    raised: float
    due: float | None
    """None while it is being sent, and once it is given up."""
    tries: int = 0
    tried: float = 0.0
    failure: str = ""
    """Empty from the start of a try until its outcome is known."""

    @property
    def subject(self) -> Subject:
        return Subject(Topic(self.topic), self.id)

    @property
    def key(self) -> tuple[str, ...]:
        return self.topic, self.id, self.receiver


def receiver_of(journal: Journal, url: str) -> str:
    """Enough to tell one user's URLs apart, and too little to confirm a guess at one."""
    return _digest(f"{journal.identity} {url}")[:6]


def queued(db: Database) -> list[QueuedAlert]:
    found = (QueuedAlert(*fields) for fields in db.get(_OUTBOX, ()))
    return [it for it in found if time.time() - it.raised < _KEPT_FOR]


@contextmanager
def editing(db: Database) -> Iterator[dict[tuple[str, ...], QueuedAlert]]:
    """No other process can change them meanwhile."""
    with db.transaction():
        held = {it.key: it for it in queued(db)}
        yield held
        db.put(_OUTBOX, list(held.values())[-_MOST_WAITING:])


def backlog(location: Location, settings: Settings) -> Set[str] | None:
    """What there is already, if alerts are only now coming on. A new threshold counts as that too."""
    with suppress(OSError):
        if (location.store / ALERTS_ON).read_bytes() == _mark(settings):
            return None
    with open_existing_journal(location.store, lock_timeout=ENQUEUE_TIMEOUT, durable=False) as journal:
        return {it.key for it in _subjects(journal.db, settings)} if journal else set()


def enqueue_new(location: Location, settings: Settings, urls: Sequence[str], old: Set[str] | None) -> None:
    """Takes in all that has come up since alerts came on, and so also what a process that was killed left behind."""
    with open_existing_journal(location.store, lock_timeout=ENQUEUE_TIMEOUT, durable=False) as journal:
        if not journal:
            return
        db, receivers, now = journal.db, [receiver_of(journal, url) for url in urls], time.time()
        if old is None and not _news(db, settings) and not _orphans(queued(db), receivers):
            return
        with editing(db) as held:
            if old is not None:
                db.put(_BACKLOG, sorted(old))
            news, is_expected = _news(db, settings), _is_courier_coming(held.values(), receivers)
            db.put(_POSTED, [*db.get(_POSTED, ()), *news][-_REMEMBERED:])
            posted = [it._replace(due=now) for it in _orphans(held.values(), receivers)]
            posted += [QueuedAlert(*it, receiver, now, now) for it in news.values() for receiver in receivers]
            held.update((it.key, it) for it in posted)
    if old is not None:
        (location.store / ALERTS_ON).write_bytes(_mark(settings))
    if posted and not is_expected:
        background.start(location, "alerts")


def _mark(settings: Settings) -> bytes:
    return repr(settings.alerts_cost).encode()


def _news(db: Database, settings: Settings) -> dict[str, Subject]:
    if not (subjects := _subjects(db, settings)):
        return {}
    old, posted = set(db.get(_BACKLOG, ())), set(db.get(_POSTED, ()))
    return {name: it for it, name in subjects.items() if it.key not in old and name not in posted}


def _orphans(held: Iterable[QueuedAlert], receivers: Sequence[str]) -> list[QueuedAlert]:
    overdue = time.time() - background.STARTED_WITHIN
    return [it for it in held if it.receiver in receivers and it.due and it.due < overdue]


def _is_courier_coming(held: Iterable[QueuedAlert], receivers: Sequence[str]) -> bool:
    """One that has only just been started takes the rest of a burst too."""
    fresh = {it.receiver for it in held if not it.tries and 0 <= time.time() - (it.due or 0) < _BURST}
    return fresh >= set(receivers)


def _subjects(db: Database, settings: Settings) -> dict[Subject, str]:
    """Each with a name. Those that share one make one alert, about the last of them."""
    notes = notify_queries.recent_notes(db, (*LOOP_KINDS, OVER_LIMIT), settings.alerts_cost)
    found = {Subject(Topic.FINDING, it.id): _name(it) for it in notes if it.kind not in settings.rules_off}
    for run in notify_queries.recent_stops(db):
        stop, why = Subject(Topic.STOP, str(run)), notify_queries.last_warning(db, run)
        found[stop] = _name(why) if why and why.kind == OVER_LIMIT else stop.key
    # A step's findings all have its cost. Whether it has any is for the courier to find out.
    steps = (Subject(Topic.STEP, str(it)) for it in notify_queries.recent_costly_steps(db, settings.alerts_cost))
    return found | {it: it.key for it in steps}


def _name(note: GuardNote) -> str:
    if note.kind in LOOP_KINDS and note.client == "proxy":
        return f"task {_digest(note.task or '')[:16]}"
    return Subject(Topic.FINDING, note.id).key


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

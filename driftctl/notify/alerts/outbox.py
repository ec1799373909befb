"""The queue of unsent alerts. It is stored in the journal, and holds neither their text nor any URL."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import LOOP_KINDS, Kind
from driftctl.notify import background
from driftctl.notify.background import ENQUEUE_TIMEOUT
from driftctl.storage.database import Database
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal, open_existing_journal
from driftctl.storage.journal.notify_queries import FindingSummary
from driftctl.storage.layout import ALERTS_ON
from driftctl.storage.location import Location

_OUTBOX_KEY, _PREEXISTING_KEY, _SEEN_KEY = "alerts_outbox", "alerts_backlog", "alerts_posted"
_MAX_AGE = 86400
_MAX_QUEUED = 200
_BURST_SECONDS = 5.0
_MAX_SEEN = 4 * notify_queries.RECENT_ROWS


class Topic(StrEnum):
    """What an alert is about. The values are stored."""

    FINDING = "finding"
    STOP = "stop"
    STEP = "step"


class Subject(NamedTuple):
    topic: Topic
    id: str

    @property
    def key(self) -> str:
        return f"{self.topic} {self.id}"


class QueuedAlert(NamedTuple):
    """One alert for one receiver."""

    topic: str
    id: str
    receiver: str
    created: float
    due: float | None
    """The time of the next attempt. None during an attempt, and after the last one."""
    tries: int = 0
    tried: float = 0.0
    failure: str = ""
    """Empty from the start of an attempt until its outcome is known."""

    @property
    def key(self) -> tuple[str, ...]:
        return self.topic, self.id, self.receiver


def receiver_id(journal: Journal, url: str) -> str:
    """Return a hash that is long enough to tell one user's URLs apart, and too short to confirm a guessed URL."""
    return _digest(f"{journal.identity} {url}")[:6]


def queued(db: Database) -> list[QueuedAlert]:
    found = (QueuedAlert(*fields) for fields in db.get(_OUTBOX_KEY, ()))
    return [it for it in found if time.time() - it.created < _MAX_AGE]


@contextmanager
def edit_queue(db: Database) -> Iterator[dict[tuple[str, ...], QueuedAlert]]:
    """Yield the queue inside a transaction, and save it afterwards."""
    with db.transaction():
        queue = {it.key: it for it in queued(db)}
        yield queue
        db.put(_OUTBOX_KEY, list(queue.values())[-_MAX_QUEUED:])


def preexisting_keys(location: Location, settings: Settings) -> Set[str] | None:
    """Return the subjects to skip if alerts were just turned on or their threshold changed, and otherwise None."""
    with suppress(OSError):
        if (location.store / ALERTS_ON).read_bytes() == _marker_content(settings):
            return None
    with open_existing_journal(location.store, lock_timeout=ENQUEUE_TIMEOUT, durable=False) as journal:
        return {it.key for it in _subjects(journal.db, settings)} if journal else set()


def enqueue_new(location: Location, settings: Settings, urls: Sequence[str], preexisting: Set[str] | None) -> None:
    """Queue every new subject since alerts were turned on, including those that a killed process missed."""
    with open_existing_journal(location.store, lock_timeout=ENQUEUE_TIMEOUT, durable=False) as journal:
        if not journal:
            return
        db, receivers, now = journal.db, [receiver_id(journal, url) for url in urls], time.time()
        if preexisting is None and not _new_subjects(db, settings) and not _overdue(queued(db), receivers):
            return
        with edit_queue(db) as queue:
            if preexisting is not None:
                db.put(_PREEXISTING_KEY, sorted(preexisting))
            subjects, has_sender = _new_subjects(db, settings), _is_sender_starting(queue.values(), receivers)
            db.put(_SEEN_KEY, [*db.get(_SEEN_KEY, ()), *subjects][-_MAX_SEEN:])
            alerts = [it._replace(due=now) for it in _overdue(queue.values(), receivers)]
            alerts += [QueuedAlert(*it, receiver, now, now) for it in subjects.values() for receiver in receivers]
            queue.update((it.key, it) for it in alerts)
    if preexisting is not None:
        (location.store / ALERTS_ON).write_bytes(_marker_content(settings))
    if alerts and not has_sender:
        background.start_sender(location, "alerts")


def _marker_content(settings: Settings) -> bytes:
    return repr(settings.alerts_cost).encode()


def _new_subjects(db: Database, settings: Settings) -> dict[str, Subject]:
    if not (subjects := _subjects(db, settings)):
        return {}
    preexisting, seen = set(db.get(_PREEXISTING_KEY, ())), set(db.get(_SEEN_KEY, ()))
    return {key: subject for subject, key in subjects.items() if subject.key not in preexisting and key not in seen}


def _overdue(queue: Iterable[QueuedAlert], receivers: Sequence[str]) -> list[QueuedAlert]:
    cutoff = time.time() - background.STARTUP_TIMEOUT
    return [it for it in queue if it.receiver in receivers and it.due and it.due < cutoff]


def _is_sender_starting(queue: Iterable[QueuedAlert], receivers: Sequence[str]) -> bool:
    """Return whether a sender was started so recently that it will also send the rest of a burst."""
    fresh = {it.receiver for it in queue if not it.tries and 0 <= time.time() - (it.due or 0) < _BURST_SECONDS}
    return fresh >= set(receivers)


def _subjects(db: Database, settings: Settings) -> dict[Subject, str]:
    """Return the recent subjects with their deduplication keys. Those that share a key make one alert, on the last."""
    findings = notify_queries.recent_findings(db, (*LOOP_KINDS, Kind.OVER_LIMIT), settings.alerts_cost)
    found = {Subject(Topic.FINDING, it.id): _dedup_key(it) for it in findings if it.kind not in settings.rules_off}
    for run in notify_queries.recent_stops(db):
        stop, warning = Subject(Topic.STOP, str(run)), notify_queries.last_warning(db, run)
        found[stop] = _dedup_key(warning) if warning and warning.kind == Kind.OVER_LIMIT else stop.key
    # A step's findings all have its cost. The sender checks whether it has any.
    steps = (Subject(Topic.STEP, str(it)) for it in notify_queries.recent_costly_steps(db, settings.alerts_cost))
    return found | {it: it.key for it in steps}


def _dedup_key(finding: FindingSummary) -> str:
    if finding.kind in LOOP_KINDS and finding.client == "proxy":
        return f"task {_digest(finding.task or '')[:16]}"
    return Subject(Topic.FINDING, finding.id).key


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

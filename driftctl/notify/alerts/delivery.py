"""Sending the alerts that are owed, and saying how that went."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from shlex import quote
from typing import NamedTuple

from driftctl.config import files
from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.config.value_types import masked
from driftctl.notify import background
from driftctl.notify.alerts import messages, outbox
from driftctl.notify.alerts.messages import Message
from driftctl.notify.alerts.outbox import QueuedAlert
from driftctl.notify.alerts.urls import URLS_VARIABLE, alert_urls
from driftctl.storage.journal.journal import Journal, open_existing_journal
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.text.phrases import counted

TRIES = 4
_GROWTH = 4
_LONGEST_NAP = 1.0
_TRY_OVER_AFTER = 60
_CUT_SHORT = "Its sender was killed midway, so it may have arrived"

Send = Callable[[str, Message], str | None]
"""Gives None if the message arrived at the URL, and else why not."""
Loader = Callable[[], Send]
"""Raises DriftError if apprise is not installed."""


class _Receiver(NamedTuple):
    url: str
    name: str


class Outcome(NamedTuple):
    receiver: str
    """Masked."""
    failure: str | None


class AlertStatus(NamedTuple):
    receivers: Sequence[str]
    cost: float
    waiting: int
    troubles: Sequence[str]


def standing(location: Location, settings: Settings) -> AlertStatus:
    with open_existing_journal(location.store) as journal:
        owed = outbox.queued(journal.db) if journal else []
    waiting = sum(it.due is not None for it in owed)
    return AlertStatus(
        [it.name for it in _receivers(settings)], settings.alerts_cost, waiting, troubles(owed, settings)
    )


def troubles(owed: Sequence[QueuedAlert], settings: Settings) -> list[str]:
    now = time.time()

    def trouble(letter: QueuedAlert) -> str:
        if letter.due is None:
            return letter.failure or (_CUT_SHORT if now - letter.tried > _TRY_OVER_AFTER else "")
        return letter.failure or ("Its sender did not start" if now - letter.due > background.STARTED_WITHIN else "")

    file = files.user_config_file()
    is_exposed = settings.alerts_urls and file.stat().st_mode & 0o044
    return ([f"Others can read the URLs of your alerts. Run `chmod 600 {quote(str(file))}`."] if is_exposed else []) + [
        f"{counted(count, 'alert')} could not be sent. {why.rstrip('.')}. `driftctl alerts --send` tries again."
        for why, count in Counter(filter(None, map(trouble, owed))).items()
    ]


def send_trial(location: Location, settings: Settings, load: Loader) -> list[Outcome]:
    receivers, send = _required_receivers(settings), load()
    return [Outcome(it.name, send(it.url, messages.trial(location))) for it in receivers]


def send_now(location: Location, settings: Settings, load: Loader) -> list[Outcome]:
    """Tries once more whatever is owed, even if it was given up. What was for a URL that has gone goes to today's."""
    receivers = _required_receivers(settings)
    load()
    with open_existing_journal(location.store) as journal:
        if not journal:
            return []
        by_receiver, now = {outbox.receiver_of(journal, it.url): it for it in receivers}, time.time()
        with outbox.editing(journal.db) as held:
            idle = [it for it in held.values() if it.due or it.failure or now - it.tried > _TRY_OVER_AFTER]
            for letter in idle:
                del held[letter.key]
            owed = {
                (again := letter._replace(receiver=receiver, due=now)).key: again
                for letter in idle
                for receiver in ([letter.receiver] if letter.receiver in by_receiver else by_receiver)
            }
            held.update(owed)
        tried = [_try(location, settings, journal, it, by_receiver[it.receiver], load) for it in owed.values()]
    return [it for it in tried if it]


def deliver(location: Location, load: Loader) -> None:
    """The courier. Several may be at work: each try is claimed first. It stays until it has nothing left to try."""
    failing: set[str] = set()
    while True:
        settings = load_config(location.root).settings
        with open_existing_journal(location.store) as journal:
            if not journal:
                return
            known = {outbox.receiver_of(journal, it.url): it for it in _receivers(settings)}
            owed = [it for it in outbox.queued(journal.db) if it.receiver in known and it.due]
            due = [it for it in owed if (it.due or 0) <= time.time()]
            if letter := min(due, key=lambda it: (it.receiver in failing, it.tries), default=None):
                outcome = _try(location, settings, journal, letter, known[letter.receiver], load)
                failing |= {letter.receiver} if outcome and outcome.failure else set()
                continue
        if not (own := [it.due or 0 for it in owed if it.receiver in failing]):
            return
        time.sleep(max(0.0, min(_LONGEST_NAP, min(own) - time.time())))


def _try(
    location: Location, settings: Settings, journal: Journal, letter: QueuedAlert, receiver: _Receiver, load: Loader
) -> Outcome | None:
    """None if there is nothing to say, or another process has it. All that is slow comes before the claim, so that a
    courier that is killed leaves in doubt only what it was in the act of sending."""
    try:
        message = messages.about(location, settings, journal, letter.subject)
        send, failure = load() if message else None, None
    except (DriftError, OSError) as error:
        message, send, failure = None, None, " ".join(str(error).split())
    claimed = letter._replace(due=None, tries=letter.tries + 1, tried=time.time(), failure="")
    with outbox.editing(journal.db) as held:
        if not (current := held.get(letter.key)) or not current.due or current.tries != letter.tries:
            return None
        held[letter.key] = claimed
    if send and message and (cause := send(receiver.url, message)):
        failure = f"{receiver.name}: {cause}"
    with outbox.editing(journal.db) as held:
        held.pop(letter.key, None)
        if failure:
            due = time.time() + settings.alerts_retry * _GROWTH**letter.tries if claimed.tries < TRIES else None
            held[letter.key] = claimed._replace(due=due, failure=failure)
    if failure:
        return Outcome(receiver.name, failure.removeprefix(f"{receiver.name}: "))
    return Outcome(receiver.name, None) if message else None


def _receivers(settings: Settings) -> list[_Receiver]:
    """Where there are several of a kind, their place in the list tells them apart."""
    urls = alert_urls(settings)
    names = list(map(masked, urls))
    return [
        _Receiver(url, name if names.count(name) == 1 else f"{name} (URL {place})")
        for place, (url, name) in enumerate(zip(urls, names, strict=True), 1)
    ]


def _required_receivers(settings: Settings) -> list[_Receiver]:
    if not (receivers := _receivers(settings)):
        raise DriftError(f"Alerts are off. Run `driftctl config set alerts.urls URL`, or set {URLS_VARIABLE}.")
    return receivers

"""Sending queued alerts, with retries, and reporting their status."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from shlex import quote
from typing import NamedTuple

from driftctl.config.files import load_config, user_config_file
from driftctl.config.settings import Settings
from driftctl.config.value_types import mask_url
from driftctl.notify import background
from driftctl.notify.alerts import messages, outbox
from driftctl.notify.alerts.messages import Message
from driftctl.notify.alerts.outbox import QueuedAlert
from driftctl.notify.alerts.urls import URLS_VARIABLE, alert_urls
from driftctl.storage.journal.journal import Journal, open_existing_journal
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.text.phrases import counted

_MAX_ATTEMPTS = 4
_BACKOFF_FACTOR = 4
_MAX_SLEEP = 1.0
_ATTEMPT_TIMEOUT = 60
_SENDER_KILLED = "Its sender was killed midway, so it may have arrived"

Send = Callable[[str, Message], str | None]
"""It sends a message to a URL, and returns None on success or else the cause of the failure."""
Loader = Callable[[], Send]
"""It raises DriftError if apprise is not installed."""


class Outcome(NamedTuple):
    receiver: str
    """The URL, with its secrets masked."""
    failure: str | None


class AlertStatus(NamedTuple):
    receivers: Sequence[str]
    cost: float
    waiting: int
    problems: Sequence[str]


def alert_status(location: Location, settings: Settings) -> AlertStatus:
    with open_existing_journal(location.store) as journal:
        alerts = outbox.queued(journal.db) if journal else []
    waiting = sum(it.due is not None for it in alerts)
    names = list(_receivers(settings).values())
    return AlertStatus(names, settings.alerts_cost, waiting, describe_problems(alerts, settings))


def describe_problems(alerts: Sequence[QueuedAlert], settings: Settings) -> list[str]:
    now = time.time()

    def failure_of(alert: QueuedAlert) -> str:
        if alert.due is None:
            return alert.failure or (_SENDER_KILLED if now - alert.tried > _ATTEMPT_TIMEOUT else "")
        return alert.failure or ("Its sender did not start" if now - alert.due > background.STARTUP_TIMEOUT else "")

    file = user_config_file()
    is_exposed = settings.alerts_urls and file.stat().st_mode & 0o044
    return ([f"Others can read the URLs of your alerts. Run `chmod 600 {quote(str(file))}`."] if is_exposed else []) + [
        f"{counted(count, 'alert')} could not be sent. {cause.rstrip('.')}. `driftctl alerts --send` tries again."
        for cause, count in Counter(filter(None, map(failure_of, alerts))).items()
    ]


def send_test(location: Location, settings: Settings, load: Loader) -> list[Outcome]:
    receivers, send = _required_receivers(settings), load()
    return [Outcome(name, send(url, messages.sample_message(location))) for url, name in receivers.items()]


def send_now(location: Location, settings: Settings, load: Loader) -> list[Outcome]:
    """Retry unsent alerts now, even after their last attempt. Alerts for a removed URL go to the current URLs."""
    receivers = _required_receivers(settings)
    load()
    with open_existing_journal(location.store) as journal:
        if not journal:
            return []
        urls, now = {outbox.receiver_id(journal, url): url for url in receivers}, time.time()
        with outbox.edit_queue(journal.db) as queue:
            retryable = [it for it in queue.values() if it.due or it.failure or now - it.tried > _ATTEMPT_TIMEOUT]
            for alert in retryable:
                del queue[alert.key]
            alerts = {
                (retry := alert._replace(receiver=receiver, due=now)).key: retry
                for alert in retryable
                for receiver in ([alert.receiver] if alert.receiver in urls else urls)
            }
            queue.update(alerts)
        outcomes = [_attempt(location, settings, journal, it, urls[it.receiver], load) for it in alerts.values()]
    return [it for it in outcomes if it]


def send_in_background(location: Location, load: Loader) -> None:
    """Send alerts in the background until none is left to retry. Several senders may run: each attempt is claimed."""
    failing: set[str] = set()
    while True:
        settings = load_config(location.root).settings
        with open_existing_journal(location.store) as journal:
            if not journal:
                return
            urls = {outbox.receiver_id(journal, url): url for url in alert_urls(settings)}
            alerts = [it for it in outbox.queued(journal.db) if it.receiver in urls and it.due]
            due = [it for it in alerts if (it.due or 0) <= time.time()]
            if alert := min(due, key=lambda it: (it.receiver in failing, it.tries), default=None):
                outcome = _attempt(location, settings, journal, alert, urls[alert.receiver], load)
                failing |= {alert.receiver} if outcome and outcome.failure else set()
                continue
        if not (retry_times := [it.due or 0 for it in alerts if it.receiver in failing]):
            return
        time.sleep(max(0.0, min(_MAX_SLEEP, min(retry_times) - time.time())))


def _attempt(
    location: Location, settings: Settings, journal: Journal, alert: QueuedAlert, url: str, load: Loader
) -> Outcome | None:
    """Try to send one alert. Return None if it has no message, or if another process has claimed it."""
    # The slow work comes before the claim, so that a killed sender leaves an alert in doubt only while sending it.
    try:
        message = messages.build(location, settings, journal, alert)
        send, failure = load() if message else None, None
    except (DriftError, OSError) as error:
        message, send, failure = None, None, " ".join(str(error).split())
    claimed = alert._replace(due=None, tries=alert.tries + 1, tried=time.time(), failure="")
    with outbox.edit_queue(journal.db) as queue:
        if not (current := queue.get(alert.key)) or not current.due or current.tries != alert.tries:
            return None
        queue[alert.key] = claimed
    name = _receivers(settings)[url]
    if send and message:
        failure = send(url, message)
    with outbox.edit_queue(journal.db) as queue:
        queue.pop(alert.key, None)
        if failure:
            delay = settings.alerts_retry * _BACKOFF_FACTOR**alert.tries
            due = time.time() + delay if claimed.tries < _MAX_ATTEMPTS else None
            queue[alert.key] = claimed._replace(due=due, failure=f"{name}: {failure}" if message else failure)
    return Outcome(name, failure) if message or failure else None


def _receivers(settings: Settings) -> dict[str, str]:
    """Return the name to show for each URL. Those with the same masked form are named by their position in the list."""
    masked = {url: mask_url(url) for url in alert_urls(settings)}
    counts = Counter(masked.values())
    return {url: name if counts[name] == 1 else f"{name} (URL {n})" for n, (url, name) in enumerate(masked.items(), 1)}


def _required_receivers(settings: Settings) -> dict[str, str]:
    if not (receivers := _receivers(settings)):
        raise DriftError(f"Alerts are off. Run `driftctl config set alerts.urls URL`, or set {URLS_VARIABLE}.")
    return receivers

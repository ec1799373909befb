"""Exporting pending spans and counters, now or in the background."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.drift.analyzer import catch_up, last_analyzed_step
from driftctl.drift.findings import findings_since
from driftctl.notify.background import EXPORT_WANTED, EXPORTER_LOCK
from driftctl.notify.otel import endpoint, metrics, spans
from driftctl.notify.otel.endpoint import Route, Signal
from driftctl.notify.otel.metrics import CounterState
from driftctl.notify.otel.spans import Backlog
from driftctl.project.open import open_project
from driftctl.storage import layout
from driftctl.storage.journal.journal import Journal, open_existing_journal
from driftctl.storage.location import Location
from driftctl.system.errors import Busy, DriftError
from driftctl.text.phrases import counted

if TYPE_CHECKING:
    from driftctl.notify.otel.responses import Receipt

_ROUND_LOCK, _ERROR_KEY = "export.lock", "export_trouble"
_LOSS_KEY, _PAUSE_KEY = "export_loss", "export_pause"
_LOSS_SECONDS = 86400
_MAX_IDLE_ROUNDS = 6
_MIN_INTERVAL = 0.25
_MAX_FAILURES = 4
"""Failures in a row after which the sender exits. The next one may be started with a better environment."""


@dataclass
class Pending:
    calls: int = 0
    runs: int = 0
    counters: int = 0
    """The number of series that have changed."""
    passed_over: int = 0
    """The number of spans that are skipped because they exceed export.backlog."""
    last_error: str | None = None
    last_loss: str | None = None


@dataclass
class Sent:
    routes: Mapping[Signal, Route]
    counts: dict[Signal, int] = field(default_factory=lambda: dict.fromkeys(Signal, 0))
    failures: dict[Signal, str] = field(default_factory=dict)
    dropped: dict[Signal, int] = field(default_factory=lambda: dict.fromkeys(Signal, 0))
    messages: dict[Signal, str] = field(default_factory=dict)
    retry_at: float = 0
    """When the receiver allows the next request."""
    left: Pending = field(default_factory=Pending)
    passed_over: int = 0

    @property
    def error(self) -> str | None:
        causes = dict.fromkeys(f"{self.routes[signal].display_url}: {cause}" for signal, cause in self.failures.items())
        return "; ".join(causes) or None

    @property
    def loss(self) -> str | None:
        parts = [
            f"{counted(count, it.noun)} for {self.routes[it].display_url}, because {self.messages[it]}"
            for it, count in self.dropped.items()
            if count
        ]
        return f"Dropped {'; '.join(parts)}." if parts else None

    @property
    def warnings(self) -> list[str]:
        return [f"{self.routes[it].display_url}: {text}." for it, text in self.messages.items() if not self.dropped[it]]

    def add(self, signal: Signal, receipt: "Receipt") -> None:
        if receipt.message and not self.dropped[signal]:
            self.messages[signal] = receipt.message
        self.counts[signal] += receipt.accepted
        self.dropped[signal] += receipt.dropped
        self.failures |= {signal: receipt.failure} if receipt.failure else {}
        if receipt.retry_after:
            self.retry_at = time.time() + receipt.retry_after
            self.failures[signal] += f", and asked for a pause of {receipt.retry_after:.0f} s"


def pending(location: Location, settings: Settings) -> Pending:
    with open_existing_journal(location.store) as journal:
        return _pending(location, settings, journal) if journal else Pending()


def send_test(settings: Settings) -> Sent:
    """Send a test span and a counter of 0, under a separate instance id."""
    sent, now = Sent(endpoint.routes(settings)), time.time()
    from driftctl.notify.otel import otlp_client

    for signal, route in sent.routes.items():
        if signal is Signal.TRACES:
            receipt = otlp_client.send_spans(route, "test", [spans.sample_span(now)])
        else:
            point = metrics.Point(metrics.CALLS, {}, 0)
            receipt = otlp_client.send_points(route, "test", [point], now, now, as_deltas=endpoint.wants_deltas())
        sent.add(signal, receipt)
    return sent


def send(location: Location, settings: Settings) -> Sent:
    sent = Sent(endpoint.routes(settings))
    with open_existing_journal(location.store) as journal:
        if not journal:
            raise DriftError(f"Nothing is recorded in {location.root} yet. Start with `driftctl snapshot`.")
        try:
            with layout.locked(location.store, settings.limits_lock_wait, _ROUND_LOCK):
                _send_backlog(location, settings, journal, sent)
        except Busy:
            raise DriftError("Another driftctl is exporting, or holds the store. Try again.") from None
        sent.left = _pending(location, settings, journal) if sent.failures else Pending()
    return sent


def export_in_background(location: Location, require_sdk: Callable[[], None]) -> None:
    """Export in the background until the project has been idle for a while."""
    marker = location.store / EXPORT_WANTED
    # An agent hook that ran just before the lock was released has not started another sender.
    with suppress(Busy):
        while marker.exists():
            with layout.locked(location.store, _MIN_INTERVAL, EXPORTER_LOCK):
                if not _export_until_idle(location, require_sdk):
                    marker.unlink(missing_ok=True)
                    return


def last_error(journal: Journal) -> str | None:
    cause: str | None = journal.db.get(_ERROR_KEY)
    return cause


def last_loss(journal: Journal) -> str | None:
    """Describe what was last dropped, if that was within a day."""
    when, text = journal.db.get(_LOSS_KEY, (0, ""))
    return str(text) if time.time() - when < _LOSS_SECONDS else None


def _export_until_idle(location: Location, require_sdk: Callable[[], None]) -> bool:
    """Export at intervals. Return True when idle, and False after repeated failures or if export is turned off."""
    marker, idle_rounds, failures, due = location.store / EXPORT_WANTED, 0, 0, 0.0
    while idle_rounds <= _MAX_IDLE_ROUNDS:
        settings = load_config(location.root).settings
        if failures == _MAX_FAILURES or not settings.export_auto or not (location.store / layout.JOURNAL).exists():
            return False
        if (wait := due - time.monotonic()) > 0:
            time.sleep(min(wait, 4 * _MIN_INTERVAL))
            continue
        idle_rounds = 0 if marker.exists() else idle_rounds + 1
        pause = 0.0
        if not idle_rounds or failures:
            marker.unlink(missing_ok=True)
            sent = _try_export(location, settings, require_sdk)
            failures = 0 if sent and not sent.failures else failures + 1
            pause = sent.retry_at - time.time() if sent else 0
        due = time.monotonic() + max(pause, max(_MIN_INTERVAL, settings.export_interval) * 2**failures)
    return True


def _try_export(location: Location, settings: Settings, require_sdk: Callable[[], None]) -> Sent | None:
    try:
        require_sdk()
        return send(location, settings)
    except (DriftError, OSError) as error:
        with suppress(DriftError, OSError), open_existing_journal(location.store) as journal:
            if journal:
                _save_error(journal, " ".join(str(error).split()).rstrip("."))
        return None


def _save_error(journal: Journal, cause: str | None) -> None:
    if cause != last_error(journal):
        journal.db.put(_ERROR_KEY, cause)


def _send_backlog(location: Location, settings: Settings, journal: Journal, sent: Sent) -> None:
    receivers = sorted(it.display_url for it in sent.routes.values())
    until, paused = journal.db.get(_PAUSE_KEY, (0, None))
    if paused == receivers and (left := until - time.time()) > 0:
        sent.retry_at = until
        sent.failures = dict.fromkeys(sent.routes, f"it asked for a pause, of which {math.ceil(left)} s are left")
        return
    if Signal.TRACES in sent.routes:
        _send_spans(journal, settings, sent)
    if Signal.METRICS in sent.routes and not sent.retry_at:
        _send_counters(journal, _counter_states(location, settings, journal), sent)
    _save_error(journal, sent.error)
    if sent.retry_at:
        journal.db.put(_PAUSE_KEY, (sent.retry_at, receivers))
    if sent.loss:
        journal.db.put(_LOSS_KEY, (time.time(), sent.loss))


def _send_spans(journal: Journal, settings: Settings, sent: Sent) -> None:
    from driftctl.notify.otel import otlp_client

    backlog = Backlog(journal, settings)
    for batch in backlog.batches():
        if sent.failures:
            return
        sent.add(Signal.TRACES, receipt := otlp_client.send_spans(sent.routes[Signal.TRACES], journal.identity, batch))
        if not receipt.is_settled:
            return
        sent.passed_over = backlog.passed_over


def _send_counters(journal: Journal, states: Sequence[CounterState], sent: Sent) -> None:
    from driftctl.notify.otel import otlp_client

    (last, now), as_deltas = states, endpoint.wants_deltas()
    if not (deltas := now.points(since=last)):
        return
    points, start = (deltas, last.time) if as_deltas else (now.points(), last.started)
    route = sent.routes[Signal.METRICS]
    receipt = otlp_client.send_points(route, journal.identity, points, start, now.time, as_deltas=as_deltas)
    sent.add(Signal.METRICS, receipt)
    if receipt.is_settled:
        metrics.save_sent(journal, now)


def _pending(location: Location, settings: Settings, journal: Journal) -> Pending:
    backlog, (last, now) = Backlog(journal, settings), _counter_states(location, settings, journal)
    changed = len(now.points(since=last))
    return Pending(
        backlog.calls, len(backlog.runs), changed, backlog.passed_over, last_error(journal), last_loss(journal)
    )


def _counter_states(location: Location, settings: Settings, journal: Journal) -> tuple[CounterState, CounterState]:
    """Return the counters as last sent, and as they are now."""
    last, found, analyzed = metrics.last_sent(journal), [], 0
    if location.has_store:
        with open_project(location, settings=settings) as project:
            catch_up(project)
            analyzed, found = last_analyzed_step(project), findings_since(project, last.step)
    step_findings = (it for it in found if not it.kind.is_from_guard and it.kind not in settings.rules_off)
    return last, metrics.current_state(journal, last, step_findings, analyzed)

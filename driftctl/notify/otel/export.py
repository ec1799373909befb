"""Exporting pending spans and counters, now or in the background."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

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

_ROUND_LOCK, _ERROR_KEY = "export.lock", "export_trouble"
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


@dataclass
class Sent:
    routes: Mapping[Signal, Route]
    counts: dict[Signal, int] = field(default_factory=lambda: dict.fromkeys(Signal, 0))
    failures: dict[Signal, str] = field(default_factory=dict)
    left: Pending = field(default_factory=Pending)
    passed_over: int = 0

    @property
    def error(self) -> str | None:
        causes = dict.fromkeys(f"{self.routes[signal].display_url}: {cause}" for signal, cause in self.failures.items())
        return "; ".join(causes) or None


def pending(location: Location, settings: Settings) -> Pending:
    with open_existing_journal(location.store) as journal:
        return _pending(location, settings, journal) if journal else Pending()


def send_test(settings: Settings) -> Sent:
    """Send a test span and a counter of 0, under a separate instance id."""
    sent, now = Sent(endpoint.routes(settings)), time.time()
    from driftctl.notify.otel import otlp_client

    for signal, route in sent.routes.items():
        if signal is Signal.TRACES:
            failure = otlp_client.send_spans(route, "test", [spans.sample_span(now)])
        else:
            point = metrics.Point(metrics.CALLS, {}, 0)
            failure = otlp_client.send_points(route, "test", [point], now, now, as_deltas=endpoint.wants_deltas())
        sent.counts[signal] = int(not failure)
        sent.failures |= {signal: failure} if failure else {}
    return sent


def send(location: Location, settings: Settings) -> Sent:
    sent = Sent(endpoint.routes(settings))
    with open_existing_journal(location.store) as journal:
        if not journal:
            raise DriftError(f"Nothing is recorded in {location.root} yet. Start with `driftctl snapshot`.")
        try:
            with layout.locked(location.store, settings.limits_lock_wait, _ROUND_LOCK):
                if Signal.TRACES in sent.routes:
                    _send_spans(journal, settings, sent)
                if Signal.METRICS in sent.routes:
                    _send_counters(journal, _counter_states(location, settings, journal), sent)
                _save_error(journal, sent.error)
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
        if not idle_rounds or failures:
            marker.unlink(missing_ok=True)
            failures = 0 if _try_export(location, settings, require_sdk) else failures + 1
        due = time.monotonic() + max(_MIN_INTERVAL, settings.export_interval) * 2**failures
    return True


def _try_export(location: Location, settings: Settings, require_sdk: Callable[[], None]) -> bool:
    try:
        require_sdk()
        return not send(location, settings).failures
    except (DriftError, OSError) as error:
        with suppress(DriftError, OSError), open_existing_journal(location.store) as journal:
            if journal:
                _save_error(journal, " ".join(str(error).split()).rstrip("."))
        return False


def _save_error(journal: Journal, cause: str | None) -> None:
    if cause != last_error(journal):
        journal.db.put(_ERROR_KEY, cause)


def _send_spans(journal: Journal, settings: Settings, sent: Sent) -> None:
    from driftctl.notify.otel import otlp_client

    backlog = Backlog(journal, settings)
    for batch in backlog.batches():
        if failure := otlp_client.send_spans(sent.routes[Signal.TRACES], journal.identity, batch):
            sent.failures[Signal.TRACES] = failure
            return
        sent.counts[Signal.TRACES] += len(batch)
        sent.passed_over = backlog.passed_over


def _send_counters(journal: Journal, states: Sequence[CounterState], sent: Sent) -> None:
    from driftctl.notify.otel import otlp_client

    (last, now), as_deltas = states, endpoint.wants_deltas()
    if not (deltas := now.points(since=last)):
        return
    points, start = (deltas, last.time) if as_deltas else (now.points(), last.started)
    route = sent.routes[Signal.METRICS]
    if failure := otlp_client.send_points(route, journal.identity, points, start, now.time, as_deltas=as_deltas):
        sent.failures[Signal.METRICS] = failure
    else:
        metrics.save_sent(journal, now)
        sent.counts[Signal.METRICS] = len(points)


def _pending(location: Location, settings: Settings, journal: Journal) -> Pending:
    backlog, (last, now) = Backlog(journal, settings), _counter_states(location, settings, journal)
    changed = len(now.points(since=last))
    return Pending(backlog.calls, len(backlog.runs), changed, backlog.passed_over, last_error(journal))


def _counter_states(location: Location, settings: Settings, journal: Journal) -> tuple[CounterState, CounterState]:
    """Return the counters as last sent, and as they are now."""
    last, found, analyzed = metrics.last_sent(journal), [], 0
    if location.has_store:
        with open_project(location, settings=settings) as project:
            catch_up(project)
            analyzed, found = last_analyzed_step(project), findings_since(project, last.step)
    step_findings = (it for it in found if not it.kind.is_from_guard and it.kind not in settings.rules_off)
    return last, metrics.current_state(journal, last, step_findings, analyzed)

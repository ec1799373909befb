"""What leaves the machine: alerts and export. Both are off until the user sets them, and both leave by a courier, a
process that nobody waits for.

Every hook comes through here, so whatever only alerts or export need is imported where it is used.

Runs of a brake in Python. It has a journal only if alerts or export want one, and only they read it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.model.agent_events import Agent, Ending
from driftctl.notify.alerts.urls import alert_urls
from driftctl.storage.layout import ALERTS_ON
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_is_active = ContextVar("notify_after", default=False)


@contextmanager
def notify_after(location: Location) -> Iterator[None]:
    """Enclose work that may record calls, findings, stops or spending, and then send what the user has asked for.

    It raises nothing of its own. If it is nested, only the outermost one acts.
    """
    if _is_active.get():
        yield
        return
    with ExitStack() as afterwards:
        afterwards.callback(_is_active.reset, _is_active.set(True))
        with _logging_faults(location):
            _prepare(location, afterwards)
        yield


def _prepare(location: Location, afterwards: ExitStack) -> None:
    try:
        settings = load_config(location.root).settings
    except DriftError:
        return  # The work itself is about to say so.
    if settings.export_auto:
        from driftctl.notify.background import ask_for_export

        afterwards.callback(_logging_faults(location)(ask_for_export), location)
    if urls := alert_urls(settings):
        from driftctl.notify.alerts import outbox

        old = outbox.backlog(location, settings)
        afterwards.callback(_logging_faults(location)(outbox.enqueue_new), location, settings, urls, old)
    else:
        with suppress(OSError):
            os.unlink(location.store / ALERTS_ON)


@contextmanager
def _logging_faults(location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from driftctl.storage.error_log import log_error

        log_error(location.root, error)


def pass_on(
    location: Location,
    settings: Settings,
    agent: Agent,
    *,
    times: tuple[float, float],
    calls: int,
    tokens: int | None,
    ending: Ending,
    reason: str,
) -> None:
    """Once for each run, when it is stopped or ends. The brake's folder must exist."""
    if not settings.export_auto and not (ending is Ending.STOPPED and alert_urls(settings)):
        return
    from driftctl.notify.background import ENQUEUE_TIMEOUT
    from driftctl.storage.journal.journal import open_journal
    from driftctl.storage.journal.notify_queries import forget_runs

    with (
        notify_after(location),
        open_journal(location.store, lock_timeout=ENQUEUE_TIMEOUT, durable=False) as journal,
        journal.db.transaction(),
    ):
        run = journal.runs.start(agent, 0, 0, times[0])
        run.calls, run.tokens, run.ending, run.notes.stopped_because = calls, tokens, ending, reason
        journal.runs.save(run, times[1])
        forget_runs(journal.db, run.number - settings.export_backlog)

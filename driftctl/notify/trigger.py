"""Triggering alerts and export after work that may have recorded something.

Every agent hook imports this module, so the modules for alerts and export are imported only if they are turned on.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from driftctl.config.files import load_config
from driftctl.notify.alerts.urls import alert_urls
from driftctl.storage.error_log import log_error
from driftctl.storage.layout import ALERTS_ON
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

_is_active = ContextVar("notify_after", default=False)
_postponed: ContextVar[ExitStack | None] = ContextVar("postponed_senders", default=None)


@contextmanager
def postponed_senders() -> Iterator[None]:
    """Make each `notify_after` inside this block send when this block ends."""
    with ExitStack() as on_exit:
        on_exit.callback(_postponed.reset, _postponed.set(on_exit))
        yield


@contextmanager
def notify_after(location: Location) -> Iterator[None]:
    """Enclose work that may record calls, findings, stops or spending, and then send what the user has asked for.

    It raises nothing of its own. If it is nested, only the outermost one acts.
    """
    if _is_active.get():
        yield
        return
    with ExitStack() as on_exit:
        on_exit.callback(_is_active.reset, _is_active.set(True))
        with _log_errors(location):
            _register_senders(location, _postponed.get() or on_exit)
        yield


def _register_senders(location: Location, on_exit: ExitStack) -> None:
    try:
        settings = load_config(location.root).settings
    except DriftError:
        return  # The enclosed work reports the same error.
    if settings.export_auto:
        from driftctl.notify.background import request_export

        on_exit.callback(_log_errors(location)(request_export), location)
    if urls := alert_urls(settings):
        from driftctl.notify.alerts import outbox

        existing = outbox.preexisting_keys(location, settings)
        on_exit.callback(_log_errors(location)(outbox.enqueue_new), location, settings, urls, existing)
    else:
        with suppress(OSError):
            os.unlink(location.store / ALERTS_ON)


@contextmanager
def _log_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_error(location.root, error)

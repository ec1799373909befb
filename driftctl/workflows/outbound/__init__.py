"""What leaves the machine: alerts and export. Both are off until the user sets them, and both leave by a courier, a
process that nobody waits for.

Every hook comes through here, so whatever only alerts or export need is imported where it is used.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from driftctl.model.errors import DriftError
from driftctl.model.progress import Observer
from driftctl.model.settings import Settings
from driftctl.workflows import configuration
from driftctl.workflows.location import Location

URLS_VARIABLE = "DRIFTCTL_ALERT_URLS"
ALERTS_ON = "alerts.on"
"""It is in the store for as long as all work on the project has been done with alerts on."""


def alert_urls(settings: Settings) -> list[str]:
    """The variable comes first, even if it is empty."""
    given = os.environ.get(URLS_VARIABLE)
    return list(dict.fromkeys(settings.alerts_urls if given is None else given.split()))


@contextmanager
def dispatching(location: Location) -> Iterator[None]:
    """Goes round any work that may record calls, findings, stops or spending. It raises nothing of its own."""
    with ExitStack() as afterwards:
        with _logging_faults(location):
            _prepare(location, afterwards)
        yield


def _prepare(location: Location, afterwards: ExitStack) -> None:
    try:
        settings = configuration.load(location.root, Observer()).settings
    except DriftError:
        return  # The work itself is about to say so.
    if settings.export_auto:
        from driftctl.workflows.outbound.couriers import ask_for_export

        afterwards.callback(_logging_faults(location)(ask_for_export), location)
    if urls := alert_urls(settings):
        from driftctl.workflows.outbound import outbox

        old = outbox.backlog(location, settings)
        afterwards.callback(_logging_faults(location)(outbox.post_news), location, settings, urls, old)
    else:
        with suppress(OSError):
            os.unlink(location.store / ALERTS_ON)


@contextmanager
def _logging_faults(location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from driftctl.workflows.live.faults import log_fault

        log_fault(location.root, error)

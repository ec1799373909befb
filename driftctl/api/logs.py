"""The API's error handling: warnings go to `logging`, and failures are raised as `DriftError`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter

log = logging.getLogger("driftctl")
log.addHandler(logging.NullHandler())


class LogReporter(Reporter):
    def warn(self, message: str) -> None:
        log.warning("%s", message)


@contextmanager
def as_drift_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DriftError(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from error

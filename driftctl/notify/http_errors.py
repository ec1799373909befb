"""Why a request failed. What libraries say about that quotes URLs and headers, so none of their words are passed on."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

_LIBRARIES = ("apprise", "opentelemetry", "urllib3")
_STATUS = re.compile(r'HTTP/[\d.]+" (\d{3}) ')
_SIGNS = (
    ("SSLError", "the TLS connection failed"),
    ("certificate", "a certificate could not be used"),
    ("ProxyError", "the HTTP proxy could not be reached"),
    ("NameResolutionError", "its host name is unknown"),
    ("Connection refused", "it refused the connection"),
    ("timed out", "it did not answer in time"),
    ("in header", "a header is not valid"),
    ("Connection aborted", "it broke off the connection"),
)


def cause_in(said: str) -> str | None:
    return next((cause for sign, cause in _SIGNS if sign in said), None)


class Listener(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.cause = "it could not be reached, or did not answer in time"

    def emit(self, record: logging.LogRecord) -> None:
        said = record.getMessage()
        if record.name.startswith("urllib3"):
            if status := _STATUS.search(said):
                self.cause = f"it answered with status {status[1]}"
        elif record.levelno >= logging.WARNING or "Exception" in said.partition(":")[0]:
            self.cause = cause_in(said) or self.cause


@contextmanager
def listening() -> Iterator[Listener]:
    listener, loggers = Listener(), list(map(logging.getLogger, _LIBRARIES))
    for logger in loggers:
        logger.propagate = False
        logger.setLevel(logging.DEBUG)
        logger.handlers = [listener]
    try:
        yield listener
    finally:
        for logger in loggers:
            logger.handlers = [logging.NullHandler()]

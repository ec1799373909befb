"""Describing why an HTTP request failed. The libraries' messages quote URLs and headers, so they are never shown."""

import logging
import re

_LIBRARIES = ("apprise", "opentelemetry", "urllib3")
_STATUS = re.compile(r'HTTP/[\d.]+" (\d{3}) ')
_CAUSES = (
    ("SSLError", "the TLS connection failed"),
    ("certificate", "a certificate could not be used"),
    ("ProxyError", "the HTTP proxy could not be reached"),
    ("NameResolutionError", "its host name is unknown"),
    ("Connection refused", "it refused the connection"),
    ("timed out", "it did not answer in time"),
    ("in header", "a header is not valid"),
    ("Connection aborted", "it broke off the connection"),
)


def cause_in(text: str) -> str | None:
    return next((cause for marker, cause in _CAUSES if marker in text), None)


class CauseHandler(logging.Handler):
    cause = "it could not be reached, or did not answer in time"

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.name.startswith("urllib3"):
            if status := _STATUS.search(text):
                self.cause = f"it answered with status {status[1]}"
        elif record.levelno >= logging.WARNING or "Exception" in text.partition(":")[0]:
            self.cause = cause_in(text) or self.cause


def capture_cause() -> CauseHandler:
    """Send the libraries' logs, from now on, only to a new handler that notes why a request fails."""
    handler = CauseHandler()
    for logger in map(logging.getLogger, _LIBRARIES):
        logger.propagate = False
        logger.setLevel(logging.DEBUG)
        logger.handlers = [handler]
    return handler

"""Sending a message with apprise."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import apprise

from driftctl.notify.alerts.messages import Message
from driftctl.notify.http_errors import capture_cause

_SEND_TIMEOUT = 45
"""Seconds. A receiver that answers a byte at a time would never trigger apprise's own timeout."""


class _Timeout(BaseException):
    """It derives from BaseException because apprise catches every Exception."""


def send(url: str, message: Message) -> str | None:
    """Send a message. Return None on success, or else the cause of the failure."""
    handler = capture_cause()
    try:
        if not (service := _service(url)):
            return "apprise does not understand its URL"
        with _time_limit():
            kind = apprise.NotifyType.FAILURE if message.is_failure else apprise.NotifyType.WARNING
            is_sent = service.notify(message.body, message.title, kind, body_format=apprise.NotifyFormat.TEXT)
    except _Timeout:
        return "it did not answer in time"
    except Exception as error:
        return f"apprise failed with {type(error).__name__}"
    return None if is_sent else handler.cause


def _service(url: str) -> apprise.Apprise | None:
    asset = apprise.AppriseAsset(
        app_id="driftctl", app_desc="driftctl", app_url="", image_url_mask="", image_url_logo="", async_mode=False
    )
    service = apprise.Apprise(asset=asset)
    # apprise would split a bare string at each comma.
    return service if service.add([url]) or service.add([_as_webhook(url)]) else None


def _as_webhook(url: str) -> str:
    """Convert an HTTP URL of a host that apprise does not know to `json://`, where parameters need a `-` prefix."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return url
    query = re.sub(r"(^|&)(?=[^&])", r"\1-", parts.query)
    return parts._replace(scheme=parts.scheme.replace("http", "json"), query=query).geturl()


@contextmanager
def _time_limit() -> Iterator[None]:
    def raise_timeout(*_: object) -> None:
        raise _Timeout

    previous = signal.signal(signal.SIGALRM, raise_timeout)
    signal.alarm(_SEND_TIMEOUT)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)

"""Handing a message to apprise."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import apprise

from driftctl.notify.alerts.messages import Message
from driftctl.notify.http_errors import listening

LONGEST_TRY = 45
"""Seconds. A receiver that answers a byte at a time would never meet apprise's own timeout."""


class _TooSlow(BaseException):
    """apprise catches every Exception."""


def send(url: str, message: Message) -> str | None:
    """None if it arrived, and else why not."""
    with listening() as listener:
        try:
            if not (service := _service(url)):
                return "apprise does not understand its URL"
            with _time_limit():
                kind = apprise.NotifyType.FAILURE if message.is_grave else apprise.NotifyType.WARNING
                if service.notify(message.body, message.title, kind, body_format=apprise.NotifyFormat.TEXT):
                    return None
        except _TooSlow:
            return "it did not answer in time"
        except Exception as error:
            return f"apprise failed with {type(error).__name__}"
        return listener.cause


def _service(url: str) -> apprise.Apprise | None:
    asset = apprise.AppriseAsset(
        app_id="driftctl", app_desc="driftctl", app_url="", image_url_mask="", image_url_logo="", async_mode=False
    )
    service = apprise.Apprise(asset=asset)
    # In a list, or apprise would cut it at each comma.
    return service if service.add([url]) or service.add([_as_webhook(url)]) else None


def _as_webhook(url: str) -> str:
    """apprise takes a plain address only if it knows the host. Its `json` passes on parameters that start with `-`."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return url
    query = re.sub(r"(^|&)(?=[^&])", r"\1-", parts.query)
    return parts._replace(scheme=parts.scheme.replace("http", "json"), query=query).geturl()


@contextmanager
def _time_limit() -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise _TooSlow

    former = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(LONGEST_TRY)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, former)

"""What a receiver's response means for the batch that was sent, by the OTLP/HTTP specification."""

from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from requests import Response
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from driftctl.text.decoding import printable
from driftctl.text.phrases import shortened
from driftctl.text.redaction import redact

_RETRYABLE = (408, 429, 502, 503, 504)
_WRONG_SETTING = (401, 402, 403, 404, 405, 407, 415, 426, 501)
"""The specification would drop these batches too. But the fault is in the address or the key, so all would be lost."""
_MAX_RETRY_AFTER = 3600


class Receipt(NamedTuple):
    accepted: int = 0
    dropped: int = 0
    message: str = ""
    """Why some were dropped, or the receiver's warning."""
    failure: str = ""
    """Why nothing more can be sent for now. Unless some were dropped, the batch must be kept."""
    retry_after: float = 0
    is_too_large: bool = False

    @property
    def is_settled(self) -> bool:
        return bool(self.accepted or self.dropped)


def read_response(response: Response, count: int) -> Receipt:
    """Read the response to a batch of `count` spans or data points."""
    status = response.status_code
    if status < HTTPStatus.MULTIPLE_CHOICES:
        return _read_success(response, count)
    cause = f"it answered with status {status}"
    if status in _RETRYABLE:
        return Receipt(failure=cause, retry_after=_retry_after(response))
    if status < HTTPStatus.BAD_REQUEST or status in _WRONG_SETTING:
        return Receipt(failure=cause)
    if status == HTTPStatus.BAD_REQUEST and b"HTTP request" in response.content and b"HTTPS" in response.content:
        return Receipt(failure="it expects https")  # How Go's and nginx's TLS ports answer plain HTTP.
    message = cause
    with suppress(DecodeError):
        message += _quoted(Status.FromString(response.content).message, response)
    # A server that is failing would refuse the rest of the backlog too.
    failure = cause if status >= HTTPStatus.INTERNAL_SERVER_ERROR else ""
    return Receipt(0, count, message, failure, is_too_large=status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def _read_success(response: Response, count: int) -> Receipt:
    try:  # The response to metrics has the same fields, under other names.
        partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    except DecodeError:
        return Receipt(count)
    rejected, reason = min(max(partial.rejected_spans, 0), count), _quoted(partial.error_message, response)
    message = f"it rejected them{reason}" if rejected else reason and f"it gave a warning{reason}"
    return Receipt(count - rejected, rejected, message)


def _retry_after(response: Response) -> float:
    try:
        return min(Retry().parse_retry_after(response.headers.get("Retry-After", "0")), _MAX_RETRY_AFTER)
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _quoted(text: str, response: Response) -> str:
    """Quote the receiver's words, which may repeat a key from the request's headers."""
    secrets = [word for value in response.request.headers.values() for word in str(value).split() if len(word) >= 8]
    return text and f' ("{printable(shortened(redact(text, secrets), 200))}")'

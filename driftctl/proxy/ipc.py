"""Messages between the proxy and its worker, sent over a private socket pair. `number` identifies an exchange."""

import pickle
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import HoldOutcome, HoldReason
from driftctl.storage.location import Location
from driftctl.transcripts.llm_api.protocols import ApiProtocol

LENGTH = struct.Struct("!Q")


class Setup(NamedTuple):
    location: Location
    settings: Settings
    wants_brief: bool


class RequestReceived(NamedTuple):
    number: int
    protocol: ApiProtocol
    headers: Mapping[str, str]
    """Only the headers that identify the task."""
    keys: Sequence[str]
    encoding: str
    body: bytes
    is_watched: bool
    is_awaited: bool
    """The proxy waits for `Cleared` before it forwards the request."""
    is_store_behind: bool
    """The worker must answer without waiting for the store."""
    is_compaction: bool = False


class ReplyStarted(NamedTuple):
    number: int
    encoding: str
    is_stream: bool


class ReplyChunk(NamedTuple):
    number: int
    content: bytes
    is_last: bool
    is_awaited: bool = False
    """The proxy has kept the whole reply back, and waits for another `Cleared`."""


class HoldEnded(NamedTuple):
    number: int
    reason: HoldReason
    call_id: str | None
    """None if the hold could not be written to the store."""
    outcome: HoldOutcome


class Ready(NamedTuple):
    """The worker has started and is reading messages."""


class Cleared(NamedTuple):
    """The request or reply may be forwarded, unless there is a reason to hold it."""

    number: int
    body: bytes | None = None
    """An uncompressed replacement for the client's body."""
    hold_reason: HoldReason | None = None
    checks_reply: bool = False
    """The run is so near its limit that the reply must be cleared too."""


class Recorded(NamedTuple):
    """The request's snapshot has finished or failed."""

    number: int
    error: str | None = None


class BrakeChanged(NamedTuple):
    """Tells whether the brake is on, in which case requests must wait for `Cleared`."""

    is_on: bool


class PreApproved(NamedTuple):
    """The next request is no loop and is within its limit, provided that it contains this call id."""

    number: int
    call_id: bytes


class Stopped(NamedTuple):
    number: int
    reason: str


class NewFindings(NamedTuple):
    findings: Sequence[Finding]


ProxyMessage = RequestReceived | HoldEnded | ReplyStarted | ReplyChunk
WorkerMessage = Ready | Cleared | Recorded | PreApproved | BrakeChanged | Stopped | NewFindings


def pack(message: Setup | ProxyMessage | WorkerMessage) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content

"""What the proxy's two processes tell each other, over a socket that only they have. `number` is an exchange's."""

import pickle
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import HoldReason
from driftctl.storage.location import Location
from driftctl.transcripts.llm_api.protocols import ApiProtocol

LENGTH = struct.Struct("!Q")


class Setup(NamedTuple):
    location: Location
    settings: Settings
    wants_brief: bool


class Asked(NamedTuple):
    number: int
    protocol: ApiProtocol
    headers: Mapping[str, str]
    """Those that name the task."""
    keys: Sequence[str]
    coding: str
    body: bytes
    is_watched: bool
    is_awaited: bool
    """It will not go upstream before it is cleared."""
    is_hurried: bool
    """The store is not keeping up, so nothing is to wait for it."""


class Replying(NamedTuple):
    number: int
    coding: str
    is_stream: bool


class Piece(NamedTuple):
    number: int
    content: bytes
    is_last: bool


class Answered(NamedTuple):
    """At the limit."""

    number: int
    goes_on: bool


class Ready(NamedTuple):
    pass


class Cleared(NamedTuple):
    """The request can go upstream, unless there is an objection."""

    number: int
    body: bytes | None = None
    """In place of the client's, and not compressed."""
    objection: HoldReason | None = None


class Recorded(NamedTuple):
    """The request's snapshot is over."""

    number: int
    fault: str | None = None


class Limited(NamedTuple):
    """Whether the brake is on, so that requests must be cleared."""

    is_on: bool


class PreApproved(NamedTuple):
    """A request that comes next, and holds the id of this call, is no loop and within its limit."""

    number: int
    call: bytes


class Stopped(NamedTuple):
    number: int
    reason: str


class Found(NamedTuple):
    findings: Sequence[Finding]


Order = Asked | Answered | Replying | Piece
Report = Ready | Cleared | Recorded | PreApproved | Limited | Stopped | Found


def packed(message: Setup | Order | Report) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content

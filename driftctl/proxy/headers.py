"""Which headers pass, and what the proxy learns from them."""

import re
from collections.abc import Collection

from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy

from driftctl.transcripts.llm_api.requests import IDENTITY_HEADERS

_HOP_BY_HOP = frozenset(
    """connection keep-alive proxy-connection proxy-authenticate proxy-authorization te trailer transfer-encoding
    upgrade""".split()  # noqa: SIM905
)
_CREDENTIAL = re.compile("auth|key|token|secret|sig|cookie|passw", re.IGNORECASE)
_SHORTEST_KEY = 8
"""A shorter one is a stand-in, and would be found in every text."""


def end_to_end(headers: CIMultiDictProxy[str], without: Collection[str] = ()) -> CIMultiDict[str]:
    named = {it.strip().lower() for value in headers.getall("Connection", []) for it in value.split(",")}
    dropped, spellings = {*_HOP_BY_HOP, *named, *without}, dict[str, str]()
    # aiohttp keeps a repeated header only if its name is spelt the same each time.
    return CIMultiDict(
        (spellings.setdefault(name.lower(), name), value)
        for name, value in headers.items()
        if name.lower() not in dropped
    )


def for_upstream(request: web.Request) -> CIMultiDict[str]:
    """The body is whole by now, so its length is known and nothing is left to expect."""
    own = [it for it in map(str.lower, request.headers) if it.startswith("x-driftctl-")]
    return end_to_end(request.headers, ("host", "content-length", "expect", *own))


def coding_of(headers: CIMultiDictProxy[str]) -> str:
    return ",".join(headers.getall("Content-Encoding", [])).strip().lower().removeprefix("identity")


def names_in(request: web.Request) -> dict[str, str]:
    return {name: value for name in IDENTITY_HEADERS if (value := request.headers.get(name, "").strip())}


def keys_in(request: web.Request) -> list[str]:
    """So that they can be taken out of whatever the agent has printed or said."""
    values = [value for name, value in (*request.headers.items(), *request.query.items()) if _CREDENTIAL.search(name)]
    return [word for value in values for word in value.split() if len(word) >= _SHORTEST_KEY]


def is_left_out(request: web.Request) -> bool:
    return request.headers.get("X-Driftctl-Drift", "").strip().lower() in ("off", "false", "no", "0")

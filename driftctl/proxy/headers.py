"""Filtering the headers to forward, and reading those that the proxy needs."""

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
_MIN_KEY_LENGTH = 8
"""A shorter value is a placeholder, and redacting it would damage ordinary text."""


def end_to_end_headers(headers: CIMultiDictProxy[str], without: Collection[str] = ()) -> CIMultiDict[str]:
    named = {it.strip().lower() for value in headers.getall("Connection", []) for it in value.split(",")}
    dropped, spellings = {*_HOP_BY_HOP, *named, *without}, dict[str, str]()
    # aiohttp keeps a repeated header only if its name is spelt the same each time.
    return CIMultiDict(
        (spellings.setdefault(name.lower(), name), value)
        for name, value in headers.items()
        if name.lower() not in dropped
    )


def for_upstream(request: web.Request, *, is_rewritten: bool) -> CIMultiDict[str]:
    """Return the headers to forward. The body has been read in full, so Content-Length and Expect are dropped."""
    own = [it for it in map(str.lower, request.headers) if it.startswith("x-driftctl-")]
    encoding = ["content-encoding"] if is_rewritten else []  # A rewritten body is not compressed.
    return end_to_end_headers(request.headers, ("host", "content-length", "expect", *own, *encoding))


def content_encoding(headers: CIMultiDictProxy[str]) -> str:
    return ",".join(headers.getall("Content-Encoding", [])).strip().lower().removeprefix("identity")


def identity_headers(request: web.Request) -> dict[str, str]:
    return {name: value for name in IDENTITY_HEADERS if (value := request.headers.get(name, "").strip())}


def credentials(request: web.Request) -> list[str]:
    """Return the secrets in the headers and the query, so that they can be redacted from what is recorded."""
    values = [value for name, value in (*request.headers.items(), *request.query.items()) if _CREDENTIAL.search(name)]
    return [word for value in values for word in value.split() if len(word) >= _MIN_KEY_LENGTH]


def is_opted_out(request: web.Request) -> bool:
    return request.headers.get("X-Driftctl-Drift", "").strip().lower() in ("off", "false", "no", "0")

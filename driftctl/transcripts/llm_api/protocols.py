"""The three APIs that the proxy understands: how each is told, words an error, and takes more instructions."""

import json
from enum import StrEnum

from driftctl.text.json_fields import Record, record

_INSTRUCTING = ("system", "developer")


class Protocol(StrEnum):
    """Each value is how the path of such a request ends."""

    MESSAGES = "/messages"
    CHAT = "/chat/completions"
    RESPONSES = "/responses"


def protocol_of(path: str) -> Protocol | None:
    if "/threads/" in path:  # OpenAI's Assistants have messages too.
        return None
    return next((it for it in Protocol if path.rstrip("/").endswith(it)), None)


def error_body(is_anthropic: bool, kind: str, code: str, message: str) -> bytes:
    error = {"type": kind, "code": code, "message": message}
    return json.dumps(
        {"type": "error", "error": error} if is_anthropic else {"error": error | {"param": None}}
    ).encode()


def error_event(protocol: Protocol, code: str, message: str) -> bytes:
    """To end a stream with."""
    body = error_body(protocol is Protocol.MESSAGES, "invalid_request_error", code, message)
    if protocol is Protocol.RESPONSES:
        failure = {"type": "response.failed", "response": {"status": "failed", **json.loads(body)}}
        return b"event: response.failed\ndata: %b\n\n" % json.dumps(failure).encode()
    return b"%bdata: %b\n\n" % (b"event: error\n" if protocol is Protocol.MESSAGES else b"", body)


def with_instructions(protocol: Protocol, body: Record, text: str) -> Record:
    """After the client's own, so that what the service has cached of those still serves."""
    if protocol is Protocol.MESSAGES:
        return body | {"system": _extended(body.get("system"), text)}
    key = "messages" if protocol is Protocol.CHAT else "input"
    items = body[key] if isinstance(body.get(key), list) else []
    leading = next((n for n, it in enumerate(items) if record(it).get("role") not in _INSTRUCTING), len(items))
    before, after = items[:leading], items[leading:]
    if protocol is Protocol.CHAT:  # Many servers take only one system message.
        last = before.pop() if before else {"role": "system"}
        return body | {key: [*before, last | {"content": _extended(last.get("content"), text)}, *after]}
    # A service that keeps the conversation would keep a copy of such an item for each request.
    if before and not body.get("instructions") and body.get("store") is False:
        item = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]}
        return body | {key: [*before, item, *after]}
    return body | {"instructions": _extended(body.get("instructions"), text)}


def _extended(content: object, text: str) -> object:
    if isinstance(content, list):
        return [*content, {"type": "text", "text": text}]
    return f"{content}\n\n{text}" if content else text

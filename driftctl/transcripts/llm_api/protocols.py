"""The three APIs that the proxy understands: how to detect each, format its errors, and add instructions."""

import json
from enum import StrEnum

from driftctl.text.json_fields import Record, record

_INSTRUCTION_ROLES = ("system", "developer")


class ApiProtocol(StrEnum):
    """Each value is the suffix of that API's request path."""

    MESSAGES = "/messages"
    CHAT = "/chat/completions"
    RESPONSES = "/responses"


def protocol_of(path: str) -> ApiProtocol | None:
    if "/threads/" in path:  # OpenAI's Assistants API also has paths that end in /messages.
        return None
    if is_compaction(path):
        return ApiProtocol.RESPONSES
    return next((it for it in ApiProtocol if path.rstrip("/").endswith(it)), None)


def is_compaction(path: str) -> bool:
    return path.rstrip("/").endswith("/responses/compact")


def error_body(is_anthropic: bool, kind: str, code: str, message: str) -> bytes:
    error = {"type": kind, "code": code, "message": message}
    body = {"type": "error", "error": error} if is_anthropic else {"error": error | {"param": None}}
    return json.dumps(body).encode()


def error_event(protocol: ApiProtocol, code: str, message: str) -> bytes:
    """Return the server-sent event that ends a stream with an error."""
    body = error_body(protocol is ApiProtocol.MESSAGES, "invalid_request_error", code, message)
    if protocol is ApiProtocol.RESPONSES:
        failure = {"type": "response.failed", "response": {"status": "failed", **json.loads(body)}}
        return b"event: response.failed\ndata: %b\n\n" % json.dumps(failure).encode()
    return b"%bdata: %b\n\n" % (b"event: error\n" if protocol is ApiProtocol.MESSAGES else b"", body)


def with_instructions(protocol: ApiProtocol, body: Record, text: str) -> Record:
    """Add `text` after the client's own instructions, so that the server's prompt cache for those stays valid."""
    if protocol is ApiProtocol.MESSAGES:
        return body | {"system": _append_text(body.get("system"), text)}
    key = "messages" if protocol is ApiProtocol.CHAT else "input"
    items = body[key] if isinstance(body.get(key), list) else []
    leading = next((n for n, it in enumerate(items) if record(it).get("role") not in _INSTRUCTION_ROLES), len(items))
    before, after = items[:leading], items[leading:]
    if protocol is ApiProtocol.CHAT:  # Many servers take only one system message.
        last = before.pop() if before else {"role": "system"}
        return body | {key: [*before, last | {"content": _append_text(last.get("content"), text)}, *after]}
    # A server that stores the conversation would keep one such item per request, so add it only if it does not.
    if before and not body.get("instructions") and body.get("store") is False:
        item = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]}
        return body | {key: [*before, item, *after]}
    return body | {"instructions": _append_text(body.get("instructions"), text)}


def _append_text(content: object, text: str) -> object:
    if isinstance(content, list):
        return [*content, {"type": "text", "text": text}]
    return f"{content}\n\n{text}" if content else text

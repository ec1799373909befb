"""Lenient getters for JSON that another program wrote. A value of the wrong type reads as empty or None."""

import json
from typing import Any
from zlib import crc32

from driftctl.text.decoding import well_formed

Record = dict[str, Any]

_MAX_NUMBER = 1 << 40


def record(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def records(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    if not isinstance(value, str):
        return ""
    # Clients cut long output in the middle of a surrogate pair.
    return value if value.isascii() else well_formed(value)


def integer(value: object) -> int | None:
    value = parse_json(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < _MAX_NUMBER:
        return None
    return int(value)


def count(value: object) -> int:
    return max(integer(value) or 0, 0)


def dollars(value: object) -> float | None:
    """Return a positive price or None. Clients write 0 for a model whose price they do not know."""
    return float(value) if isinstance(value, int | float) and 0 < value < _MAX_NUMBER else None


def flag(value: object) -> bool | None:
    """Return a boolean or None. Accept text such as `"False"`, which a file has after a trip through a spreadsheet."""
    value = parse_json(value.lower()) if isinstance(value, str) else value
    return bool(value) if value in (0, 1) else None


def parse_json(value: object) -> object:
    """Parse a string or bytes as JSON. Return any other value, or invalid JSON, unchanged."""
    if not isinstance(value, str | bytes):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def texts(content: object) -> list[str]:
    """Return the non-empty texts in a message's content, which is a string or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    return [text for part in parts if (text := string(part.get("text") if isinstance(part, dict) else part))]


def text_of(content: object) -> str:
    return "\n".join(texts(content))


def result_text(content: object) -> str:
    """Return a tool result as text. Any other part, such as an image, becomes a checksum, so that two differ."""
    if content is None or isinstance(content, str):
        return string(content)
    if not isinstance(content, list) or not all("type" in record(part) for part in content):
        return string(json.dumps(content, ensure_ascii=False))
    return "\n".join(string(part["text"]) if "text" in part else _placeholder(part) for part in content)


def _placeholder(part: Record) -> str:
    return f"[{string(part['type'])} {crc32(json.dumps(part).encode())}]"

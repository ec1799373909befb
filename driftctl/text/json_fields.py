"""JSON that someone else wrote: a value of the wrong shape reads as an empty one."""

import json
from typing import Any

from driftctl.text.decoding import well_formed

Record = dict[str, Any]

_LARGEST_COUNT = 1 << 40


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
    value = parsed(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < _LARGEST_COUNT:
        return None
    return int(value)


def count(value: object) -> int:
    return max(integer(value) or 0, 0)


def dollars(value: object) -> float | None:
    """Clients write 0 for a model whose price they do not know."""
    return float(value) if isinstance(value, int | float) and 0 < value < _LARGEST_COUNT else None


def flag(value: object) -> bool | None:
    """A file that passed through a spreadsheet has `"False"`."""
    value = parsed(value.lower()) if isinstance(value, str) else value
    return bool(value) if value in (0, 1) else None


def parsed(value: object) -> object:
    """What a string of JSON holds. Anything else is given back."""
    if not isinstance(value, str | bytes):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def texts(content: object) -> list[str]:
    """Of a message's content, which is a string or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    return [text for part in parts if (text := string(part.get("text") if isinstance(part, dict) else part))]


def text_of(content: object) -> str:
    return "\n".join(texts(content))


def result_text(content: object) -> str:
    """A part that is not text, such as a screenshot, stands as its checksum, so that two of them differ."""
    if content is None or isinstance(content, str):
        return string(content)
    if not isinstance(content, list) or not all("type" in record(part) for part in content):
        return string(json.dumps(content, ensure_ascii=False))
    return "\n".join(string(part["text"]) if "text" in part else _stand_in(part) for part in content)


def _stand_in(part: Record) -> str:
    from zlib import crc32

    return f"[{string(part['type'])} {crc32(json.dumps(part).encode())}]"

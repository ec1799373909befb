"""Edits one value in JSON text and leaves every other character as it is, comments included."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from driftctl.text.jsonc import blank_comments

JsonPath = Sequence[str | int]
"""The keys and positions that lead to a value."""

_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int
    """The offset of the key, or of the value in a list."""
    value_start: int
    end: int


def parse(text: str, *, comments: bool = True) -> Any:
    return json.loads(blank_comments(text) if comments else text, parse_constant=_reject_constant)


def source(text: str, path: JsonPath) -> str:
    item = _find(blank_comments(text), path)
    return text[item.value_start : item.end]


def replace(text: str, path: JsonPath, new_source: str) -> str:
    item = _find(blank_comments(text), path)
    return text[: item.value_start] + new_source + text[item.end :]


def is_empty(value_source: str) -> bool:
    """Return whether an object or a list has nothing in it, not even a comment."""
    return not value_source.strip()[1:-1].strip()


def append(text: str, path: JsonPath, value: object, key: str | None = None) -> str:
    """Add a value to the end of a list, or with a key to an object, matching the text's layout."""
    plain = blank_comments(text)
    parent = _find(plain, path)
    items = _items(plain, parent)
    inside = text[parent.value_start + 1 : parent.end - 1]
    insert_at = parent.value_start + 1 + len(inside.rstrip())
    label = "" if key is None else f"{json.dumps(key)}: "
    if "\n" not in (inside if items else text.strip()) and not is_empty(text):
        added = (" " if items else "") + label + json.dumps(value, ensure_ascii=False)
    else:
        newline = "\r\n" if "\r\n" in text else "\n"
        unit = found[1] if (found := re.search(r'\n([ \t]+)"', plain)) else "  "
        outer = _indentation(plain, parent.start)
        inner = _indentation(plain, items[-1].start) if items else outer + unit
        lines = (label + json.dumps(value, indent=unit, ensure_ascii=False)).split("\n")
        added = "".join(newline + inner + line for line in lines)
        added += "" if "\n" in inside or inside.strip() else newline + outer
    comma_at, comma = (items[-1].end, ",") if items else (insert_at, "")
    return text[:comma_at] + comma + text[comma_at:insert_at] + added + text[insert_at:]


def remove(text: str, path: JsonPath) -> str:
    plain = blank_comments(text)
    items = _items(plain, _find(plain, path[:-1]))
    index = items.index(item := _find(plain, path))
    start, end = len(text[: item.start].rstrip()), item.end
    if index + 1 < len(items):
        comma = plain.index(",", end)
        rest = text[end:comma] + text[comma + 1 :]
        head = text[:start]
    else:
        comma = plain.index(",", items[index - 1].end) if index else start
        head, rest = text[:comma] + text[comma + 1 : start], text[end:]
    # The rest of the item's line moves to its position. Otherwise it could end up inside a preceding `//` comment.
    if not rest.startswith(("\r", "\n")) and (index + 1 < len(items) or plain[start - 1] != text[start - 1]):
        return head + text[start : item.start] + rest.lstrip(" \t")
    return head + rest


def _find(plain: str, path: JsonPath) -> _Item:
    start = _skip_separators(plain, 0)
    item = _Item("", start, start, len(plain.rstrip()))
    for key in path:
        item = {it.key: it for it in _items(plain, item)}[key]  # Of two equal keys, every client takes the last.
    return item


def _items(plain: str, parent: _Item) -> list[_Item]:
    items: list[_Item] = []
    end = parent.value_start + 1
    while (start := _skip_separators(plain, end)) < parent.end - 1:
        key, end = _DECODER.raw_decode(plain, start) if plain[parent.value_start] == "{" else (len(items), start)
        value = _skip_separators(plain, end)
        end = _DECODER.raw_decode(plain, value)[1]
        items.append(_Item(key, start, value, end))
    return items


def _skip_separators(plain: str, position: int) -> int:
    return found.end() if (found := _SEPARATORS.match(plain, position)) else position


def _indentation(plain: str, position: int) -> str:
    line = plain[plain.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reject_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON value")

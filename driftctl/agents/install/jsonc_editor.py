"""Changing one value in JSON text, and leaving every other character as it is, comments included."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

Place = Sequence[str | int]
"""The keys and positions that lead to a value."""

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int
    """Of the key, if it has one."""
    value: int
    end: int


def parse(text: str, *, comments: bool = True) -> Any:
    return json.loads(_blanked(text) if comments else text, parse_constant=_refuse)


def source(text: str, place: Place) -> str:
    item = _find(_blanked(text), place)
    return text[item.value : item.end]


def replace(text: str, place: Place, new_source: str) -> str:
    item = _find(_blanked(text), place)
    return text[: item.value] + new_source + text[item.end :]


def is_bare(value_source: str) -> bool:
    """Whether it is an object or a list with nothing in it, not even a comment."""
    return not value_source.strip()[1:-1].strip()


def append(text: str, place: Place, value: object, key: str | None = None) -> str:
    """Adds to the end of a list, or with a key to an object, in the layout that the text has."""
    plain = _blanked(text)
    holder = _find(plain, place)
    items = _items(plain, holder)
    inside = text[holder.value + 1 : holder.end - 1]
    at = holder.value + 1 + len(inside.rstrip())
    label = "" if key is None else f"{json.dumps(key)}: "
    if "\n" not in (inside if items else text.strip()) and not is_bare(text):
        added = (" " if items else "") + label + json.dumps(value, ensure_ascii=False)
    else:
        newline = "\r\n" if "\r\n" in text else "\n"
        unit = found[1] if (found := re.search(r'\n([ \t]+)"', plain)) else "  "
        outer = _margin(plain, holder.start)
        inner = _margin(plain, items[-1].start) if items else outer + unit
        lines = (label + json.dumps(value, indent=unit, ensure_ascii=False)).split("\n")
        added = "".join(newline + inner + line for line in lines)
        added += "" if "\n" in inside or inside.strip() else newline + outer
    comma_at, comma = (items[-1].end, ",") if items else (at, "")
    return text[:comma_at] + comma + text[comma_at:at] + added + text[at:]


def remove(text: str, place: Place) -> str:
    plain = _blanked(text)
    items = _items(plain, _find(plain, place[:-1]))
    number = items.index(item := _find(plain, place))
    start, end = len(text[: item.start].rstrip()), item.end
    if number + 1 < len(items):
        comma = plain.index(",", end)
        rest = text[end:comma] + text[comma + 1 :]
        head = text[:start]
    else:
        comma = plain.index(",", items[number - 1].end) if number else start
        head, rest = text[:comma] + text[comma + 1 : start], text[end:]
    # What shares the item's line takes its place. Otherwise it might be drawn up into a `//` comment.
    if not rest.startswith(("\r", "\n")) and (number + 1 < len(items) or plain[start - 1] != text[start - 1]):
        return head + text[start : item.start] + rest.lstrip(" \t")
    return head + rest


def _blanked(text: str) -> str:
    """With spaces for comments, so that positions and line numbers hold."""
    return _STRING_OR_COMMENT.sub(lambda it: it[0] if it[0][0] == '"' else re.sub(r"[^\r\n]", " ", it[0]), text)


def _find(plain: str, place: Place) -> _Item:
    start = _next(plain, 0)
    item = _Item("", start, start, len(plain.rstrip()))
    for key in place:
        item = {it.key: it for it in _items(plain, item)}[key]  # Of two equal keys, every client takes the last.
    return item


def _items(plain: str, holder: _Item) -> list[_Item]:
    items: list[_Item] = []
    end = holder.value + 1
    while (start := _next(plain, end)) < holder.end - 1:
        key, end = _DECODER.raw_decode(plain, start) if plain[holder.value] == "{" else (len(items), start)
        value = _next(plain, end)
        end = _DECODER.raw_decode(plain, value)[1]
        items.append(_Item(key, start, value, end))
    return items


def _next(plain: str, position: int) -> int:
    return found.end() if (found := _BETWEEN.match(plain, position)) else position


def _margin(plain: str, position: int) -> str:
    line = plain[plain.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON value")

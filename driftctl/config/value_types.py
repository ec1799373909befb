"""Parsing and formatting the values of settings, including model prices."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
DAY = 86400
_INFINITY = float("inf")


class ValueType(Enum):
    """The type of a setting. Each value completes the error message "KEY must be ..."."""

    COUNT = "a whole number above 0"
    CAP = "a whole number, or 0 for none"
    SHARE = "a number from 0 to 1"
    SIZE = "a size, such as 500KiB or 10MiB"
    DURATION = "a duration, such as 90s, 30m or 2h"
    SWITCH = "true or false"
    PATH = "a path inside the project"
    FOLDERS = "a list of folders, each starting with / or ~"
    PATTERNS = "a list of gitignore patterns"
    COMMAND = "a shell command"
    COMMANDS = "a command, or a list of commands"
    NAMES = "a name, or a list of names"
    URL = "an http or https URL with no password or query"
    SECRET_URLS = "a URL such as ntfys://ntfy.sh/TOPIC, or several with spaces between them"
    DOLLARS = "an amount of dollars above 0, such as 0.50"
    MODE = "record, hint or enforce"
    PRICES = "a list of prices, such as 'my-model input=3 output=15'"


_SIZE_UNITS = {"": 1, "b": 1} | {
    letter + tail: factor for letter, factor in (("k", KIB), ("m", MIB), ("g", GIB)) for tail in ("", "b", "ib")
}
_TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("", "m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), DAY),
}
_LIST_SEPARATORS = {
    **dict.fromkeys((ValueType.PATTERNS, ValueType.NAMES, ValueType.FOLDERS), ","),
    **dict.fromkeys((ValueType.COMMANDS, ValueType.PRICES), "\n"),
}
_ANY_URL = r"[A-Za-z][A-Za-z0-9+.-]{0,30}://[^\s…]*"
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def parse_value(value_type: ValueType, value: object) -> Any:
    """Parse a value from a file or the command line. Raise ValueError if it does not have the type."""
    if value_type in _LIST_SEPARATORS:
        items = tuple(filter(None, map(str.strip, _split(value, _LIST_SEPARATORS[value_type]))))
        if value_type is ValueType.PRICES:
            for item in items:
                parse_price(item)
        if value_type is ValueType.FOLDERS and not all(it.startswith(("/", "~")) for it in items):
            raise ValueError
        return items
    text = str(value).strip()
    match value_type:
        case ValueType.SECRET_URLS if all(re.fullmatch(_ANY_URL, url) for url in _split(value)):
            return tuple(_split(value))
        case ValueType.SWITCH if text.lower() in _SWITCHES:
            return _SWITCHES[text.lower()]
        case ValueType.PATH if isinstance(value, str) and not (text.startswith(("/", "~")) or ".." in text.split("/")):
            return text.removeprefix("./")
        case ValueType.COMMAND if isinstance(value, str) and "\0" not in text:
            return text
        case ValueType.URL if not text or _is_base_url(text):
            return text.rstrip("/")
        case ValueType.MODE if text.lower() in ("record", "hint", "enforce"):
            return text.lower()
        case ValueType.COUNT if int(text) > 0:
            return int(text)
        case ValueType.CAP if int(text) >= 0:
            return int(text)
        case ValueType.SHARE if 0 <= float(text) <= 1:
            return float(text)
        case ValueType.DOLLARS if 0 < float(text.removeprefix("$")) < _INFINITY:
            return float(text.removeprefix("$"))
        case ValueType.SIZE:
            return int(_quantity(text, _SIZE_UNITS))
        case ValueType.DURATION:
            return _quantity(text, _TIME_UNITS)
    raise ValueError


def _split(value: object, separator: str | None = None) -> list[str]:
    items = value.split(separator) if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError
    return items


def _is_base_url(text: str) -> bool:
    parts = re.fullmatch(r"(?ai)https?://(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?(?:/[\w./~%:@+=,-]*)?", text)
    return bool(parts and 0 < int(parts[1] or 80) < 1 << 16)


def _quantity(text: str, units: Mapping[str, int]) -> float:
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", text.lower())
    if not parts or parts[2] not in units or (amount := float(parts[1]) * units[parts[2]]) == _INFINITY:
        raise ValueError
    return amount


def format_value(value_type: ValueType, value: Any) -> Any:
    """Return the value as it is written in a settings file. `parse_value` reads it back."""
    match value_type:
        case ValueType.SIZE:
            return _in_largest_unit(value, {"GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1})
        case ValueType.DURATION:
            return _in_largest_unit(value, {"d": DAY, "h": 3600, "m": 60, "s": 1})
        case _ if value_type in _LIST_SEPARATORS or value_type is ValueType.SECRET_URLS:
            return list(value)
    return value


def mask_url(url: str) -> str:
    """Hide all of an alert URL but its scheme, because any part may be a token, even the host."""
    return f"{url.partition(':')[0]}://…" if re.fullmatch(_ANY_URL, url) else "…"


def _in_largest_unit(value: float, units: Mapping[str, int]) -> str:
    name = next((name for name, factor in units.items() if value and value % factor == 0), list(units)[-1])
    return f"{value / units[name]:f}".rstrip("0").rstrip(".") + name


class Rates(NamedTuple):
    """Dollars per million tokens. The field names match those of `Usage`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def rates_from(stated: dict[str, float]) -> Rates:
    """Fill in missing cache rates. A tier with no rate of its own costs what its tokens would cost outside it."""
    base = stated["input"]
    write = stated.get("cache_write", base)
    return Rates(base, stated["output"], stated.get("cache_read", base), write, stated.get("cache_write_1h", write))


def parse_price(text: str) -> tuple[str, Rates]:
    """Parse `MODEL input=3 output=15 cache_read=0.3`, where MODEL may contain `*`, or raise ValueError."""
    model, *words = text.replace(",", " ").split()
    stated = {name: float(rate.removeprefix("$")) for name, _, rate in (word.partition("=") for word in words)}
    has_valid_names = {"input", "output"} <= stated.keys() <= set(Rates._fields) and len(stated) == len(words)
    if not has_valid_names or not all(0 <= rate < 1e9 for rate in stated.values()):
        raise ValueError(text)
    return model.lower(), rates_from(stated)

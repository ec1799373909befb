"""Checking a line-by-line merge of a JSON, TOML, YAML or INI file against a merge of its parsed values."""

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import yaml

from driftctl.system.paths import basename
from driftctl.text.decoding import read_text

_MISSING, _INVALID = object(), object()


def _parse_jsonc(text: str) -> object:
    """Parse JSON with comments and trailing commas, as in tsconfig.json."""
    for pattern in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(rf'(?s)("(?:[^"\\]|\\.)*+")|{pattern}', r"\1", text)
    return json.loads(text)


def _parse_yaml(text: str) -> object:
    return list(yaml.load_all(text, yaml.BaseLoader))  # It builds only strings, so it takes any tag and runs no code.


def _parse_ini(text: str) -> object:
    parser = configparser.RawConfigParser(default_section="", allow_no_value=True)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("json", "jsonc", "ipynb", "webmanifest", "composer.lock", "pipfile.lock"), json.loads),
    **dict.fromkeys(("toml", "pipfile", "cargo.lock", "poetry.lock", "uv.lock"), tomllib.loads),
    **dict.fromkeys(("yaml", "yml"), _parse_yaml),
    **dict.fromkeys(("ini", "cfg"), _parse_ini),
}


def change_of_meaning(path: str, versions: Sequence[bytes]) -> str | None:
    """Say what is wrong with a merge, given the base, our version, their version and the result."""
    name = basename(path).lower()
    if not (parser := _PARSERS.get(name) or _PARSERS.get(name.rpartition(".")[2])):
        return None
    if parser is json.loads and _parse(parser, versions[1]) is _INVALID:
        parser = _parse_jsonc
    base, ours, theirs, result = values = [_parse(parser, raw) for raw in versions]
    if result is _INVALID and ours is not _INVALID:
        return "would no longer parse"
    if any(it is _INVALID for it in values) or _is_merge(base, ours, theirs, result):
        return None
    return "has later changes that would get another meaning"


def _parse(parser: Callable[[str], object], raw: bytes) -> object:
    try:
        return parser(read_text(raw))
    except (ValueError, RecursionError, yaml.YAMLError, configparser.Error):
        return _INVALID


def _is_merge(*values: Any) -> bool:
    """Return whether the last value has the changes of both sides, each in its own place, and no others."""
    base, ours, theirs, result = map(_key, values)
    if base in (ours, theirs) or ours == theirs:
        return result == (theirs if base == ours else ours)
    present = [it for it in values if it is not _MISSING and it != ""]  # YAML reads a key with no value as "".
    if all(isinstance(it, dict) for it in present):
        tables = [it if isinstance(it, dict) else {} for it in values]
        return all(_is_merge(*(it.get(key, _MISSING) for it in tables)) for key in set().union(*tables))
    return all(isinstance(it, list) for it in present) and _is_list_merge(
        [it if isinstance(it, list) else [] for it in values]
    )


def _is_list_merge(lists: Sequence[list[Any]]) -> bool:
    """Set aside the items that merge as a whole. The others must pair up in order, and merge item by item."""
    base, ours, theirs, result = (Counter(map(_key, items)) for items in lists)
    unmerged = {key for key in {*base, *ours, *theirs, *result} if result[key] != ours[key] + theirs[key] - base[key]}
    if all(result[key] == ours[key] == theirs[key] for key in unmerged):  # Both sides made the same change.
        return True
    rest = [[item for item in items if _key(item) in unmerged] for items in lists]
    return len(set(map(len, rest))) == 1 and all(_is_merge(*items) for items in zip(*rest, strict=True))


def _key(value: object) -> str:
    """Return a text that is equal for equal values. With `==`, 1 would equal true, and NaN would differ from itself."""
    return json.dumps(value, sort_keys=True, default=repr)

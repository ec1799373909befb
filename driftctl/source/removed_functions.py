"""Knowing a function again after it has been away."""

import re
import zlib
from collections.abc import Sequence

from driftctl.model.source import Function
from driftctl.source.function_similarity import TINY
from driftctl.system.paths import encode
from driftctl.text.path_kinds import is_test
from driftctl.text.similarity import jaccard, token_likeness

_RELATED_UNDER_ITS_NAME = 0.3
_RELATED_IN_ANOTHER_CLASS = 0.6
_MUCH_THE_SAME = 0.85
_CONVENTIONAL = re.compile(
    r"__\w+__|main|init|default|constructor|new|run|(?i:set_?up|tear_?down)|toString|equals|hashCode"
)
"""Names that a language or a framework hands out, so that sharing one says nothing."""
_DISTINCTIVE = 25
"""Tokens. A shorter body with other names in it is another function."""


def lookup_keys(function: Function) -> list[int]:
    """A function and its later self have at least one of these in common."""
    body = function.body
    triples = {_hash(*triple) for triple in zip(body, body[1:], body[2:], strict=False)}
    keys = [name_key(function.name), _hash(function.path, function.qualified)]
    return [*keys, _hash(*_pattern(body)), *sorted(triples)[:4]] if len(body) >= TINY else keys


def name_key(name: str) -> int:
    return _hash(name)


def resemblance(old: Function, new: Function) -> float:
    """0 unless it has the same name and a related body, or a new name and much the same body."""
    same_place = (old.path, old.qualified) == (new.path, new.qualified)
    if min(len(old.body), len(new.body)) < TINY:
        return 1.0 if old.digest == new.digest and old.qualified == new.qualified and (same_place or old.body) else 0.0
    likeness = token_likeness(old.body, new.body)
    words = jaccard(_words(old), _words(new))
    if old.qualified == new.qualified and (same_place or not (new.nested or _CONVENTIONAL.fullmatch(new.qualified))):
        return 2 + same_place + likeness if max(likeness, words) >= _RELATED_UNDER_ITS_NAME else 0.0
    if old.nested or new.nested:
        return likeness if old.digest == new.digest and len(new.body) >= _DISTINCTIVE else 0.0
    if old.name == new.name and not _CONVENTIONAL.fullmatch(new.name):
        return 1 + likeness if min(likeness, words) >= _RELATED_IN_ANOTHER_CLASS else 0.0
    if len(new.body) < _DISTINCTIVE or is_test(new.path):  # Tests of different things are written alike.
        return 1.0 if old.digest == new.digest else 0.0
    is_renaming = _pattern(old.body) == _pattern(new.body) and words >= _RELATED_UNDER_ITS_NAME
    return max(likeness, 0.5) if likeness >= _MUCH_THE_SAME or is_renaming else 0.0


def _words(function: Function) -> set[str]:
    return {token for token in function.body if token[0].isalnum() or token[0] in '_"'}


def _pattern(tokens: Sequence[str]) -> list[str]:
    """Each word is replaced by the order in which it first appears."""
    order: dict[str, str] = {}
    return [order.setdefault(it, str(len(order))) if it[0].isalpha() or it[0] == "_" else it for it in tokens]


def _hash(*words: str) -> int:
    return zlib.crc32(encode("\0".join(words)))

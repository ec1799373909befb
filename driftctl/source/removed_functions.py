"""Recognizes a removed function when it is added again."""

import re
import zlib
from collections.abc import Sequence

from driftctl.model.source import Function
from driftctl.source.function_similarity import MIN_BODY_TOKENS
from driftctl.system.paths import encode
from driftctl.text.path_kinds import is_test
from driftctl.text.similarity import jaccard, token_similarity

_MIN_WITH_SAME_NAME = 0.3
_MIN_IN_OTHER_CLASS = 0.6
_MIN_WITH_NEW_NAME = 0.85
_CONVENTIONAL = re.compile(
    r"__\w+__|main|init|default|constructor|new|run|(?i:set_?up|tear_?down)|toString|equals|hashCode"
)
"""Names that a language or framework prescribes, so unrelated functions share them."""
_MIN_DISTINCTIVE_TOKENS = 25
"""A shorter body that uses other names counts as a different function."""


def lookup_keys(function: Function) -> list[int]:
    """Return index keys. A function shares at least one of them with any later version of itself."""
    body, tokens = function.body, list(map(encode, function.body))
    triples = set(map(zlib.crc32, map(b"\0".join, zip(tokens, tokens[1:], tokens[2:], strict=False))))
    keys = [index_key(function.name), index_key(function.path, function.qualified)]
    return [*keys, index_key(*_normalize_names(body)), *sorted(triples)[:4]] if len(body) >= MIN_BODY_TOKENS else keys


def index_key(*words: str) -> int:
    return zlib.crc32(encode("\0".join(words)))


def similarity_to_removed(old: Function, new: Function) -> float:
    """Return a score above 0 for the same name and a related body, or a new name and nearly the same body."""
    same_place = (old.path, old.qualified) == (new.path, new.qualified)
    if min(len(old.body), len(new.body)) < MIN_BODY_TOKENS:
        return 1.0 if old.digest == new.digest and old.qualified == new.qualified and (same_place or old.body) else 0.0
    similarity = token_similarity(old.body, new.body)
    words = jaccard(_words(old), _words(new))
    if old.qualified == new.qualified and (same_place or not (new.nested or _CONVENTIONAL.fullmatch(new.qualified))):
        return 2 + same_place + similarity if max(similarity, words) >= _MIN_WITH_SAME_NAME else 0.0
    if old.nested or new.nested:
        return similarity if old.digest == new.digest and len(new.body) >= _MIN_DISTINCTIVE_TOKENS else 0.0
    if old.name == new.name and not _CONVENTIONAL.fullmatch(new.name):
        return 1 + similarity if min(similarity, words) >= _MIN_IN_OTHER_CLASS else 0.0
    if len(new.body) < _MIN_DISTINCTIVE_TOKENS or is_test(new.path):  # Unrelated tests look alike.
        return 1.0 if old.digest == new.digest else 0.0
    is_renaming = _normalize_names(old.body) == _normalize_names(new.body) and words >= _MIN_WITH_SAME_NAME
    return max(similarity, 0.5) if similarity >= _MIN_WITH_NEW_NAME or is_renaming else 0.0


def _words(function: Function) -> set[str]:
    return {token for token in function.body if token[0].isalnum() or token[0] in '_"'}


def _normalize_names(tokens: Sequence[str]) -> list[str]:
    """Replace each name with the order in which it first appears."""
    order: dict[str, str] = {}
    return [order.setdefault(it, str(len(order))) if it[0].isalpha() or it[0] == "_" else it for it in tokens]

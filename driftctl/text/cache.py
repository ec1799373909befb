"""A cache for a function that is mapped over every word of a file."""

from collections.abc import Callable
from typing import TypeVar

_MAX_ENTRIES, _MAX_KEY_LENGTH = 200_000, 100

K = TypeVar("K", str, bytes)


class BoundedCache(dict[K, str]):
    """Unlike with `lru_cache`, a hit through `map` runs no Python code and no bookkeeping."""

    def __init__(self, compute: Callable[[K], str]) -> None:
        self._compute: Callable[[K], str] = compute

    def __missing__(self, key: K) -> str:
        if len(self) > _MAX_ENTRIES:
            self.clear()
        result = self._compute(key)
        if len(key) < _MAX_KEY_LENGTH:
            self[key] = result
        return result

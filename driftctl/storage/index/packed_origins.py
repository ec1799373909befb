"""The bytes in which the index stores the origins of some lines."""

import marshal
from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat

from driftctl.model.line_origins import Credit, LineOrigin

_NO_REFS = 2
"""The version of `marshal` that does not look for repeated objects, and so gives equal values equal bytes."""
_NEW = -1
_CACHED_ORIGINS = 1 << 12


class OriginPacker:
    """Writes each distinct origin once, and then its number for each line. A file's next version keeps the numbers."""

    def __init__(self) -> None:
        self.content = b""
        self.origins: Sequence[LineOrigin] = ()
        self._rows: list[bytes] = []
        self._numbers: dict[int, int] = {}
        """By `id`, because hashing every line's origin would be slow."""
        self._numbered: list[LineOrigin] = []
        """Keeps the ids from being reused."""
        self._first_count = 0

    @property
    def is_wasteful(self) -> bool:
        """Whether many rows may belong to no line any longer."""
        return len(self._rows) > 2 * self._first_count

    def pack(self, origins: Sequence[LineOrigin]) -> bytes:
        lines, line = list(map(self._numbers.get, map(id, origins), repeat(_NEW))), -1
        for _ in range(lines.count(_NEW)):
            origin = origins[line := lines.index(_NEW, line + 1)]
            lines[line] = self._numbers.setdefault(id(origin), len(self._rows))
            if lines[line] == len(self._rows):
                self._numbered.append(origin)
                self._rows.append(marshal.dumps((origin.step, origin.by_git, *map(tuple, origin.credits)), _NO_REFS))
        self._first_count = self._first_count or len(self._rows)
        self.origins, self.content = tuple(origins), marshal.dumps((self._rows, array("i", lines)), _NO_REFS)
        return self.content


def unpack_origins(packed: bytes) -> list[LineOrigin]:
    rows, lines = marshal.loads(packed)
    return list(map(list(map(_parse_origin, rows)).__getitem__, array("i", lines)))


@lru_cache(maxsize=_CACHED_ORIGINS)
def _parse_origin(row: bytes) -> LineOrigin:
    step, by_git, *credits = marshal.loads(row)
    return LineOrigin(step, by_git, tuple(map(Credit._make, credits)))

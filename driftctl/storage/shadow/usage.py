"""How many objects and bytes the shadow repository holds, at a cost that does not grow with its loose objects."""

import os
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.storage import layout
from driftctl.system.atomic_write import write_atomic
from driftctl.system.file_stamps import stat_or_none

_CACHE_NAME = "loose.cache"
_ROW = struct.Struct("<3q")
"""A folder's modification time, and the number and total size of its files, which never change once they are there."""
_FOLDERS = [f"{n:02x}" for n in range(256)]
_MIN_CACHED_OBJECTS = 300
_CLOCK_RESOLUTION_NS = 2 * 10**9


class Usage(NamedTuple):
    loose_objects: int
    loose_bytes: int
    packs: int
    pack_bytes: int

    @property
    def total_bytes(self) -> int:
        return self.loose_bytes + self.pack_bytes


def packs_in(repository: Path) -> list[Path]:
    return sorted((repository / "objects/pack").glob("[!.]*.pack"))


def measure(store_dir: Path) -> Usage:
    cached = [(0, 0, 0)] * len(_FOLDERS)
    with suppress(OSError):
        if len(content := (store_dir / _CACHE_NAME).read_bytes()) == _ROW.size * len(_FOLDERS):
            cached = list(_ROW.iter_unpack(content))
    objects = f"{store_dir}/{layout.SHADOW}/objects"
    rows = [_measure_folder(f"{objects}/{name}", row) for name, row in zip(_FOLDERS, cached, strict=True)]
    if sum(new[1] for old, new in zip(cached, rows, strict=True) if new != old and new[0]) >= _MIN_CACHED_OBJECTS:
        with suppress(OSError):
            write_atomic(store_dir / _CACHE_NAME, b"".join(_ROW.pack(*it) for it in rows), durable=False)
    packs = [status.st_size for it in packs_in(store_dir / layout.SHADOW) if (status := stat_or_none(it))]
    return Usage(sum(it[1] for it in rows), sum(it[2] for it in rows), len(packs), sum(packs))


def store_size(store_dir: Path, usage: Usage) -> int:
    objects = f"{store_dir}/{layout.SHADOW}/objects"
    return usage.loose_bytes + layout.size_of(store_dir, without={f"{objects}/{name}" for name in _FOLDERS})


def _measure_folder(folder: str, cached: tuple[int, int, int]) -> tuple[int, int, int]:
    try:
        if (modified := os.stat(folder).st_mtime_ns) == cached[0]:
            return cached
        is_settled = time.time_ns() - modified > _CLOCK_RESOLUTION_NS  # Or a new file may leave the time as it is.
        sizes = [status.st_size for it in os.listdir(folder) if (status := stat_or_none(f"{folder}/{it}"))]
    except OSError:
        return 0, 0, 0
    return modified if is_settled else 0, len(sizes), sum(sizes)

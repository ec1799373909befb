"""Many new objects as one pack file, which costs one sync where loose objects cost one each.

libgit2's own pack builder takes only objects that are already stored.
"""

import hashlib
import os
import struct
import tempfile
import zlib
from bisect import bisect_right
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from driftctl.system import atomic_write

_WORTH_A_THREAD = 4096
_MOST_WAITING = 32
_LARGE_OFFSET = 1 << 31


class _Place(NamedTuple):
    kind: int
    offset: int
    start: int
    end: int
    crc: int


class PackWriter:
    """Nothing shows in the repository until `finish`. Kinds are git's numbers for them."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        descriptor, name = tempfile.mkstemp(prefix="tmp_pack_", dir=folder)
        self._drafts = (Path(name), Path(name.replace("tmp_pack_", "tmp_idx_")))
        self._file = open(descriptor, "w+b", buffering=1 << 20)  # noqa: SIM115
        self._size = self._file.write(bytes(12))
        self._threads = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
        self._waiting: deque[tuple[str, int, int, Future[bytes]]] = deque()
        self._places: dict[str, _Place | None] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def add(self, name: str, kind: int, content: bytes) -> None:
        if len(content) < _WORTH_A_THREAD:
            self._append(name, kind, len(content), zlib.compress(content, 1))
        else:
            self._places[name] = None
            self._waiting.append((name, kind, len(content), self._threads.submit(zlib.compress, content, 1)))
            self._wait_for_all_but(_MOST_WAITING)

    def read(self, name: str) -> tuple[int, bytes]:
        if not self._places[name]:
            self._wait_for_all_but(0)
        place = self._places[name]
        assert place
        self._file.flush()
        return place.kind, zlib.decompress(os.pread(self._file.fileno(), place.end - place.start, place.start))

    def finish(self) -> None:
        """git looks for the index, so that goes last."""
        self._wait_for_all_but(0)
        if not self._places:
            return
        file = self._file
        file.seek(0)
        file.write(struct.pack(">4sII", b"PACK", 2, len(self._places)))
        file.seek(0)
        checksum = hashlib.file_digest(file, "sha1").digest()  # type: ignore[call-overload]
        file.write(checksum)
        file.flush()
        self._drafts[1].write_bytes(self._index(checksum))
        for draft, suffix in zip(self._drafts, ("pack", "idx"), strict=True):
            draft.chmod(0o444)
            atomic_write.sync(draft)
            draft.replace(draft.with_name(f"pack-{checksum.hex()}.{suffix}"))
        atomic_write.sync(self._drafts[0].parent)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for draft in self._drafts:
            draft.unlink(missing_ok=True)
        self._file.close()

    def _wait_for_all_but(self, count: int) -> None:
        while len(self._waiting) > count:
            name, kind, size, deflated = self._waiting.popleft()
            self._append(name, kind, size, deflated.result())

    def _append(self, name: str, kind: int, size: int, deflated: bytes) -> None:
        header = bytearray([kind << 4 | size & 0xF])
        size >>= 4
        while size:
            header[-1] |= 0x80
            header.append(size & 0x7F)
            size >>= 7
        offset = self._size
        self._size += self._file.write(header) + self._file.write(deflated)
        crc = zlib.crc32(deflated, zlib.crc32(header))
        self._places[name] = _Place(kind, offset, offset + len(header), self._size, crc)

    def _index(self, checksum: bytes) -> bytes:
        """Version 2, as `man gitformat-pack` describes it."""
        rows = sorted((bytes.fromhex(name), place) for name, place in self._places.items() if place)
        first_bytes = [name[0] for name, _ in rows]
        large: list[int] = []
        offsets = []
        for _, place in rows:
            offsets.append(place.offset if place.offset < _LARGE_OFFSET else _LARGE_OFFSET | len(large))
            large += [place.offset] if place.offset >= _LARGE_OFFSET else []
        parts = (
            struct.pack(">4sI256I", b"\xfftOc", 2, *(bisect_right(first_bytes, byte) for byte in range(256))),
            *(name for name, _ in rows),
            struct.pack(f">{2 * len(rows)}I{len(large)}Q", *(place.crc for _, place in rows), *offsets, *large),
            checksum,
        )
        body = b"".join(parts)
        return body + hashlib.sha1(body, usedforsecurity=False).digest()

"""Writing many new objects as one pack file, which needs one sync where loose objects need one each.

libgit2's own pack builder takes only objects that are already stored.
"""

import hashlib
import os
import struct
import zlib
from bisect import bisect_right
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from driftctl.storage.shadow import temp_packs
from driftctl.system import atomic_write

_MIN_THREADED_SIZE = 4096
_MAX_PENDING = 32
_LARGE_OFFSET = 1 << 31


class _PackEntry(NamedTuple):
    kind: int
    offset: int
    start: int
    end: int
    crc: int


class PackWriter:
    """The repository sees nothing until `finish`. A kind is git's number for the object type."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        temp_packs.delete_abandoned(folder)
        self._file, pack = temp_packs.create(folder, temp_packs.PACK)
        self._index_file, index = temp_packs.create(folder, temp_packs.INDEX)
        self._temp_files = pack, index
        self._size = self._file.write(bytes(12))
        self._threads = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
        self._pending: deque[tuple[str, int, int, Future[bytes]]] = deque()
        self._entries: dict[str, _PackEntry | None] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def add(self, name: str, kind: int, content: bytes) -> None:
        if len(content) < _MIN_THREADED_SIZE:
            self._append(name, kind, len(content), zlib.compress(content, 1))
        else:
            self._entries[name] = None
            self._pending.append((name, kind, len(content), self._threads.submit(zlib.compress, content, 1)))
            self._drain_to(_MAX_PENDING)

    def read(self, name: str) -> tuple[int, bytes]:
        if not self._entries[name]:
            self._drain_to(0)
        entry = self._entries[name]
        assert entry
        self._file.flush()
        return entry.kind, zlib.decompress(os.pread(self._file.fileno(), entry.end - entry.start, entry.start))

    def finish(self) -> None:
        """Move the pack into place. git finds a pack by its index, so the index goes last."""
        self._drain_to(0)
        if not self._entries:
            return
        file = self._file
        file.seek(0)
        file.write(struct.pack(">4sII", b"PACK", 2, len(self._entries)))
        file.seek(0)
        checksum = hashlib.file_digest(file, "sha1").digest()  # type: ignore[call-overload]
        file.write(checksum)
        file.flush()
        self._index_file.write(self._index(checksum))
        self._index_file.flush()
        for temp_file, suffix in zip(self._temp_files, ("pack", "idx"), strict=True):
            temp_file.chmod(0o444)
            atomic_write.sync(temp_file)
            temp_file.replace(temp_file.with_name(f"pack-{checksum.hex()}.{suffix}"))
        atomic_write.sync(self._temp_files[0].parent)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for temp_file in self._temp_files:
            temp_file.unlink(missing_ok=True)
        with self._index_file:
            self._file.close()

    def _drain_to(self, count: int) -> None:
        while len(self._pending) > count:
            name, kind, size, deflated = self._pending.popleft()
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
        self._entries[name] = _PackEntry(kind, offset, offset + len(header), self._size, crc)

    def _index(self, checksum: bytes) -> bytes:
        """Return the pack's index in version 2, as `man gitformat-pack` describes it."""
        rows = sorted((bytes.fromhex(name), entry) for name, entry in self._entries.items() if entry)
        first_bytes = [name[0] for name, _ in rows]
        large: list[int] = []
        offsets = []
        for _, entry in rows:
            offsets.append(entry.offset if entry.offset < _LARGE_OFFSET else _LARGE_OFFSET | len(large))
            large += [entry.offset] if entry.offset >= _LARGE_OFFSET else []
        body = struct.pack(">4sI256I", b"\xfftOc", 2, *(bisect_right(first_bytes, byte) for byte in range(256)))
        body += b"".join(name for name, _ in rows)
        body += struct.pack(f">{2 * len(rows)}I{len(large)}Q", *(entry.crc for _, entry in rows), *offsets, *large)
        body += checksum
        return body + hashlib.sha1(body, usedforsecurity=False).digest()

"""Undoing a Content-Encoding on the copy that is read. What is forwarded stays as it came."""

import importlib
import sys
import zlib
from typing import Any

from driftctl.system.errors import DriftError

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Decoder:
    """It gives up past `limit` bytes, which a small body can come to."""

    def __init__(self, coding: str, limit: int) -> None:
        self._coding = coding
        self._room = limit
        self._state: Any = None

    def decode(self, content: bytes) -> bytes:
        if self._coding == "br":
            self._state = self._state or importlib.import_module("brotli").Decompressor()
            return self._counted(self._state.process(content, output_buffer_limit=self._room + 1) if content else b"")
        if not self._coding:
            return self._counted(content)
        parts = []
        while content:
            if not self._state or self._state.eof:  # Some servers compress each event by itself.
                self._state = self._start()
            parts.append(self._counted(self._state.decompress(content, self._room + 1)))
            content = self._state.unused_data
        return b"".join(parts)

    def _start(self) -> Any:
        if self._coding in ("gzip", "x-gzip", "deflate"):
            return zlib.decompressobj(_GZIP_OR_ZLIB)
        if self._coding == "zstd":
            return importlib.import_module(ZSTD).ZstdDecompressor()
        raise DriftError("The proxy forwarded a body unread: its Content-Encoding is not gzip, deflate, br or zstd.")

    def _counted(self, content: bytes) -> bytes:
        self._room -= len(content)
        if self._room < 0:
            raise DriftError("The proxy forwarded a body unread: it comes to more than limits.proxy_request.")
        return content

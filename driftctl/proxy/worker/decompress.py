"""Decompressing the worker's copy of a body. The forwarded bytes stay unchanged."""

import importlib
import sys
import zlib
from typing import Any

from driftctl.system.errors import DriftError

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Decoder:
    """Raises once the output exceeds `limit` bytes, because a small compressed body can expand enormously."""

    def __init__(self, encoding: str, limit: int) -> None:
        self._encoding = encoding
        self._remaining = limit
        self._stream: Any = None

    def decode(self, content: bytes) -> bytes:
        if self._encoding == "br":
            self._stream = self._stream or importlib.import_module("brotli").Decompressor()
            output = self._stream.process(content, output_buffer_limit=self._remaining + 1) if content else b""
            return self._limited(output)
        if not self._encoding:
            return self._limited(content)
        parts = []
        while content:
            if not self._stream or self._stream.eof:  # Some servers compress each event by itself.
                self._stream = self._open_stream()
            parts.append(self._limited(self._stream.decompress(content, self._remaining + 1)))
            content = self._stream.unused_data
        return b"".join(parts)

    def _open_stream(self) -> Any:
        if self._encoding in ("gzip", "x-gzip", "deflate"):
            return zlib.decompressobj(_GZIP_OR_ZLIB)
        if self._encoding == "zstd":
            return importlib.import_module(ZSTD).ZstdDecompressor()
        raise DriftError("The proxy did not record a body: its Content-Encoding is not gzip, deflate, br or zstd.")

    def _limited(self, content: bytes) -> bytes:
        self._remaining -= len(content)
        if self._remaining < 0:
            raise DriftError("The proxy did not record a body: it is larger than limits.proxy_request.")
        return content

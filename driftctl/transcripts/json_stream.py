"""Reads the JSON objects in a file, whatever its compression, encoding or layout."""

import bz2
import gzip
import io
import json
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, TextIO

from driftctl.config.value_types import ValueType, format_value
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import Record, records

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {b"\xfd7zXZ\0": lzma.open, b"\x1f\x8b": gzip.open, b"BZh": bz2.open}
_CHUNK_SIZE = 1 << 16
_MAX_LEADING_ERRORS = 1000
"""A file with this many invalid values before its first valid one is not JSON. It may be a log."""
_NEXT_VALUE = re.compile(r"[\s\ufeff]*([{\[])")
_NEXT_LINE = re.compile(r"\n[{\[]")


class _TooLong(Exception):
    """A line or a document is over the size limit."""


class NotJson(Exception):
    """The file is not empty, but has no JSON object."""


class TruncatedJson(NotJson):
    """The file's first JSON value never ends."""


def read_records(path: Path, limit: int, damage: Counter[Path] | None = None) -> Iterator[Record]:
    """Yield objects that are one per line, pretty-printed or in a list.

    Anything truncated or not JSON is skipped, and counted in `damage` once the file has been read.
    """
    try:
        with path.open("rb") as file:
            decompress = next((it for magic, it in _DECOMPRESSORS.items() if file.peek(8).startswith(magic)), None)
            raw: Any = decompress(file) if decompress else file
            with io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), "replace") as stream:
                errors = yield from _parse_objects(stream, limit)
        if errors and damage is not None:
            damage[path] = errors
    except _TooLong:
        size = format_value(ValueType.SIZE, limit)
        raise DriftError(
            f"{path} holds a line or a document of more than {size}.\n"
            "Raise the limit with `driftctl config set limits.transcript_line SIZE`."
        ) from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise DriftError(f"Cannot read {path}: {error.strerror}. Name a transcript or a runs file.") from None
        raise DriftError(f"Cannot unpack {path}: it is damaged or cut short. Copy it again.") from None


def _parse_objects(stream: TextIO, limit: int) -> Generator[Record, None, int]:
    decode = json.JSONDecoder().raw_decode
    text, position, errors, parsed_count = "", 0, 0, 0
    is_recovering = False
    while parsed_count or errors < _MAX_LEADING_ERRORS:
        # After an error, resume only at the left margin: an indented value is part of the broken one.
        match = _NEXT_LINE.search(text, position) if is_recovering else _NEXT_VALUE.match(text, position)
        if not match:
            if not is_recovering and text[position:].strip():
                is_recovering, errors = True, errors + 1
            elif (text := "\n" + _read_lines(stream, _CHUNK_SIZE, limit)) == "\n":
                break
            else:
                position = 0
            continue
        start = match.end() - 1
        try:
            value, position = decode(text, start)
        except (ValueError, RecursionError) as error:
            buffered = len(text) - start
            if isinstance(error, json.JSONDecodeError) and (error.pos >= len(text) or "Unterminated" in error.msg):
                if buffered > limit:
                    raise _TooLong from None
                if more := _read_lines(stream, min(max(buffered * 3, _CHUNK_SIZE), limit - buffered + 1), limit):
                    text, position, is_recovering = text[start:] + more, 0, False
                    continue
                if not parsed_count and not errors:
                    raise TruncatedJson from None
            position, is_recovering, errors = start, True, errors + 1
        else:
            if position - start > limit:
                raise _TooLong
            objects = records(value if isinstance(value, list) else [value])
            is_recovering = False
            parsed_count += len(objects)
            errors += bool(value and not objects)
            yield from objects
    if errors and not parsed_count:
        raise NotJson
    return errors


def _read_lines(stream: TextIO, size: int, limit: int) -> str:
    """Read `size` characters and the rest of the last line."""
    text = stream.read(size)
    rest = stream.readline(limit + 1)
    if len(rest) > limit:
        raise _TooLong
    return text + rest

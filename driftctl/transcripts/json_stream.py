"""The JSON objects in a file, however it is compressed, encoded or laid out."""

import bz2
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from driftctl.config.value_types import ValueType, format_value
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import Record, records

_PACKED: dict[bytes, Callable[[Any], Any]] = {b"\xfd7zXZ\0": lzma.open, b"\x1f\x8b": gzip.open, b"BZh": bz2.open}
_CHUNK = 1 << 16
_BAD_STARTS = 1000
"""A file with this many broken values before its first good one is something else, such as a log."""
_NEXT_VALUE = re.compile(r"[\s\ufeff]*([{\[])")
_NEXT_LINE = re.compile(r"\n[{\[]")


class _TooLong(Exception):
    pass


class NotJson(Exception):
    """The file holds something, but no JSON object."""


class CutShort(NotJson):
    """Its first one never ends."""


def records_in(path: Path, limit: int) -> Iterator[Record]:
    """One object to a line, or printed over many, or in a list. Whatever is torn or is not JSON is passed over."""
    try:
        with ExitStack() as stack:
            raw: Any = stack.enter_context(path.open("rb"))
            for magic, unpack in _PACKED.items():
                if raw.peek(8).startswith(magic):
                    raw = stack.enter_context(unpack(raw))
                    break
            encoding = json.detect_encoding(raw.peek(4)[:4])
            yield from _objects(stack.enter_context(io.TextIOWrapper(raw, encoding, "replace")), limit)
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


def _objects(stream: TextIO, limit: int) -> Iterator[Record]:
    decode = json.JSONDecoder().raw_decode
    text, at, bad, good = "", 0, 0, 0
    broken = False
    while good or bad < _BAD_STARTS:
        # After a fault, only the left margin can begin a value: an indented one is a piece of what was broken.
        found = _NEXT_LINE.search(text, at) if broken else _NEXT_VALUE.match(text, at)
        if not found:
            if not broken and text[at:].strip():
                broken, bad = True, bad + 1
            elif (text := "\n" + _lines(stream, _CHUNK, limit)) == "\n":
                break
            else:
                at = 0
            continue
        start = found.end() - 1
        try:
            value, at = decode(text, start)
        except (ValueError, RecursionError) as error:
            held = len(text) - start
            if isinstance(error, json.JSONDecodeError) and (error.pos >= len(text) or "Unterminated" in error.msg):
                if held > limit:
                    raise _TooLong from None
                if more := _lines(stream, min(max(held * 3, _CHUNK), limit - held + 1), limit):
                    text, at, broken = text[start:] + more, 0, False
                    continue
                if not good and not bad:
                    raise CutShort from None
            at, broken, bad = start, True, bad + 1
        else:
            if at - start > limit:
                raise _TooLong
            objects = records(value if isinstance(value, list) else [value])
            broken, good, bad = False, good + len(objects), bad + bool(value and not objects)
            yield from objects
    if bad and not good:
        raise NotJson


def _lines(stream: TextIO, size: int, limit: int) -> str:
    """About `size` characters, up to the end of a line."""
    text = stream.read(size)
    rest = stream.readline(limit + 1)
    if len(rest) > limit:
        raise _TooLong
    return text + rest

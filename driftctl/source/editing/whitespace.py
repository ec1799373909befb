"""Reads a file's line endings, indentation and blank lines."""

import re
from collections import Counter
from itertools import pairwise

_INDENTS = re.compile(rb"^([ \t]*)[^\s*]", re.MULTILINE)
_BLANKS = re.compile(rb"(?:[ \t]*\r?\n)*")


def line_end_of(raw: bytes) -> bytes:
    return b"\r\n" if raw.count(b"\r\n") * 2 > raw.count(b"\n") else b"\n"


def with_line_end(raw: bytes, end: bytes) -> bytes:
    return re.sub(rb"\r?\n", end, raw)


def common_length(first: bytes, second: bytes) -> int:
    """Return the length of the start that both share."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def indent_at(raw: bytes, offset: int) -> bytes:
    return indent_of(raw[line_start(raw, offset) : line_stop(raw, offset)])


def indent_step(raw: bytes) -> bytes:
    """Return the file's most common indentation for one level, or nothing if no line is indented."""
    steps = Counter(
        inner[len(outer) :]
        for outer, inner in pairwise(_INDENTS.findall(raw))
        if inner.startswith(outer) and inner != outer
    )
    return max(steps, key=steps.__getitem__, default=b"")


def line_start(raw: bytes, offset: int) -> int:
    return raw.rfind(b"\n", 0, offset) + 1


def line_stop(raw: bytes, offset: int) -> int:
    """Return the offset just past the line ending."""
    return raw.find(b"\n", offset) + 1 or len(raw)


def starts_line(raw: bytes, offset: int) -> bool:
    return not raw[line_start(raw, offset) : offset].strip()


def ends_line(raw: bytes, offset: int) -> bool:
    return not raw[offset : line_stop(raw, offset)].strip()


def blanks_around(raw: bytes, offset: int) -> tuple[int, int]:
    """Return the start and stop of the blank lines around `offset`, which must be the start of a line."""
    start = offset
    while start and starts_line(raw, start - 1):
        start = line_start(raw, start - 1)
    blanks = _BLANKS.match(raw, offset)
    return start, blanks.end() if blanks else offset

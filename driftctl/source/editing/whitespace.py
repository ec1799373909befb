"""How a file lays out its lines: their ends, their indentation and the blank ones between them."""

import re
from collections import Counter
from itertools import pairwise

_INDENTS = re.compile(rb"^([ \t]*)[^\s*]", re.MULTILINE)
_BLANKS = re.compile(rb"(?:[ \t]*\r?\n)*")


def line_end_of(raw: bytes) -> bytes:
    return b"\r\n" if raw.count(b"\r\n") * 2 > raw.count(b"\n") else b"\n"


def with_line_end(raw: bytes, end: bytes) -> bytes:
    return re.sub(rb"\r?\n", end, raw)


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def indent_at(raw: bytes, at: int) -> bytes:
    return indent_of(raw[line_start(raw, at) : line_stop(raw, at)])


def indent_step(raw: bytes) -> bytes:
    """What the file most often adds for one level. Empty if nothing in it is indented."""
    steps = Counter(
        inner[len(outer) :]
        for outer, inner in pairwise(_INDENTS.findall(raw))
        if inner.startswith(outer) and inner != outer
    )
    return max(steps, key=steps.__getitem__, default=b"")


def line_start(raw: bytes, at: int) -> int:
    return raw.rfind(b"\n", 0, at) + 1


def line_stop(raw: bytes, at: int) -> int:
    """Past the line's end."""
    return raw.find(b"\n", at) + 1 or len(raw)


def starts_line(raw: bytes, at: int) -> bool:
    return not raw[line_start(raw, at) : at].strip()


def ends_line(raw: bytes, at: int) -> bool:
    return not raw[at : line_stop(raw, at)].strip()


def blanks_around(raw: bytes, at: int) -> tuple[int, int]:
    """The start and the stop of the run of blank lines at the start of a line."""
    start = at
    while start and starts_line(raw, start - 1):
        start = line_start(raw, start - 1)
    blanks = _BLANKS.match(raw, at)
    return start, blanks.end() if blanks else at

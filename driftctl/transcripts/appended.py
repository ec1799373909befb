"""The lines that were added to a file since it was last read."""

import os
import stat
from collections.abc import Iterator
from typing import BinaryIO
from zlib import crc32

from driftctl.transcripts.shapes import Record, count, parsed, record, records

_MARK = 2048
"""This many bytes before the offset must be as they were, or it is another file."""


def open_regular(path: str) -> BinaryIO:
    """Opening a FIFO in the usual way would wait for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"not a regular file: {path}")
    return open(descriptor, "rb")


def is_as_left(file: BinaryIO, place: Record) -> bool:
    return not place.get("offset") or _mark(file, count(place["offset"])) == place.get("mark")


def new_lines(file: BinaryIO, place: Record, limit: int, budget: int) -> Iterator[Record]:
    """Moves `place` on, by about `budget` bytes at most. A half-written line waits; one over `limit` is dropped."""
    offset = count(place.get("offset"))
    end = offset + budget
    file.seek(offset)
    while offset < end and (line := file.readline(limit + 1)):
        is_whole = line.endswith(b"\n")
        if place.get("in_long_line") or len(line) > limit:
            place["in_long_line"] = not is_whole
        elif found := record(parsed(line.decode("utf-8", "replace").lstrip("\ufeff\0"))):
            yield found
        elif not is_whole:
            break
        offset += len(line)
    place.update(offset=offset, mark=_mark(file, offset))


def new_messages(file: BinaryIO, place: Record, limit: int) -> Iterator[Record]:
    """Of a document that is written afresh each time. The last message comes again, since it may have grown."""
    if document := record(parsed(file.read(limit))):
        messages = records(document.pop("messages", None))
        yield document
        yield from messages[max(min(count(place.get("messages")), len(messages)) - 1, 0) :]
        place["messages"] = len(messages)


def _mark(file: BinaryIO, offset: int) -> int:
    start = file.seek(max(offset - _MARK, 0))
    return crc32(file.read(offset - start))

"""The lines that were added to a file since it was last read.

A transcript read while it is written, for hooks: only what is new, at a cost that does not grow with the file.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple
from zlib import crc32

from driftctl.model.calls import Message, Usage
from driftctl.text.json_fields import Record, count, parsed, record, records
from driftctl.transcripts import claude_code
from driftctl.transcripts.clients import CLIENTS, Client, load
from driftctl.transcripts.entries import Answer, Entry, Speaker, once_each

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


_BUDGET = 16 << 20
"""Bytes in one look, so that a long session met for the first time does not hold up its agent."""


class News(NamedTuple):
    cursor: Record
    """JSON, for the next look at this session. It holds nothing that was said."""
    usage: list[Usage]
    """Each id once. It can come again later, or from a fork: keep the largest of each field."""
    said: dict[str, list[Message]]
    """By subagent id. The main agent's is empty."""
    answers: dict[str, Answer]
    """By call id."""
    is_behind: bool
    """There is more to read."""
    spenders: dict[str, str]
    """The subagent's id for each id in `usage` that is not the main agent's."""


def follow(client: str, path: str, cursor: Record | None, line_limit: int) -> News:
    """What a transcript and those of its subagents have gained. A file that cannot be read has gained nothing."""
    if client not in CLIENTS or "\0" in path:
        return News({}, [], {}, {}, is_behind=False, spenders={})
    try:
        return _Look(load(client), json.loads(json.dumps(record(cursor))), line_limit).at(path)
    except (AttributeError, LookupError, TypeError, ValueError):
        if not cursor:
            raise
        return follow(client, path, None, line_limit)._replace(said={})  # The cursor was damaged.


class _Look:
    def __init__(self, client: Client, cursor: Record, line_limit: int) -> None:
        self._client = client
        self._cursor = cursor
        self._line_limit = line_limit
        self._budget = _BUDGET
        self._usage: list[Usage] = []
        self._said: dict[str, list[Message]] = {}
        self._answers: dict[str, Answer] = {}
        self._spenders: dict[str, str] = {}

    def at(self, path: str) -> News:
        files, states = [path], []
        for file in files:
            place = self._cursor.setdefault(file, {})
            with suppress(OSError):
                self._read(file, place)
            states.append(state := place.setdefault("state", {}))
            files += [child for child in self._client.subagent_files(file, state) if child not in files]
        is_behind = self._budget <= 0
        if not is_behind and (own_total := states[0].pop("own_total", None)):
            self._usage += claude_code.remainder(own_total, states)
        return News(self._cursor, once_each(self._usage), self._said, self._answers, is_behind, self._spenders)

    def _read(self, path: str, place: Record) -> None:
        status = os.stat(path)
        stamp = [status.st_size, status.st_mtime_ns]
        if place.get("stamp") == stamp or self._budget <= 0:
            return
        with open_regular(path) as file:
            # What was said in a replaced file may have been heard already, and has no id to tell by.
            is_heard = is_as_left(file, place)
            if not is_heard:
                place.clear()
            start, state = count(place.get("offset")), place.setdefault("state", {})
            if path.endswith(".json"):
                lines = new_messages(file, place, self._line_limit)
            else:
                lines = new_lines(file, place, self._line_limit, self._budget)
            for line in lines:
                self._take(self._client.entries(line, state), state, is_heard)
        self._budget -= count(place.get("offset")) - start
        place["stamp"] = stamp if self._budget > 0 else None

    def _take(self, entries: Iterator[Entry], state: Record, is_heard: bool) -> None:
        agent = ""
        for entry in entries:
            match entry:
                case Speaker():
                    agent = entry.agent
                case Message() if is_heard:
                    self._said.setdefault(agent, []).append(entry)
                case Answer() if entry.id not in self._answers or self._answers[entry.id].exit_status is None:
                    self._answers[entry.id] = entry
                case Usage() if entry.tokens:
                    self._usage.append(entry)
                    if agent:
                        self._spenders[entry.id] = agent
                    if self._client.CLIENT == "claude-code":
                        claude_code.note(entry, state)

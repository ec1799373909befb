"""Reads what was added to a transcript since the last hook, at a cost that does not grow with the file."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple
from zlib import crc32

from driftctl.model.calls import Message, Usage
from driftctl.text.json_fields import Record, count, parse_json, record, records, string
from driftctl.transcripts import claude_code
from driftctl.transcripts.clients import CLIENTS, Client, load_client
from driftctl.transcripts.entries import Instruction, Speaker, ToolResult, dedupe_usage, parse_time

_CHECKSUM_BYTES = 2048
"""If this many bytes before the saved offset have changed, the file was replaced."""
_MAX_BYTES_PER_READ = 16 << 20
"""Keeps the first read of a long session from holding up its agent."""


class TranscriptUpdate(NamedTuple):
    cursor: Record
    """JSON to pass to the next `follow` for this session: a position for each file. It has no message text."""
    usage: list[Usage]
    """One item per reply id. An id can recur in a later update or a fork, so combine the two with `max_usage`."""
    messages: dict[str, list[Message]]
    """By subagent id, which is empty for the main agent."""
    results: dict[str, ToolResult]
    """By call id."""
    is_behind: bool
    """Whether the read stopped at its size limit, so that there may be more."""
    subagent_by_reply: dict[str, str]
    """The subagent id for each reply in `usage` that is not the main agent's."""
    instructions: list[Instruction]


def follow(client: str, path: str, cursor: Record | None, line_limit: int) -> TranscriptUpdate:
    """Return what was added to a transcript and its subagents' files since `cursor`. Unreadable files are skipped."""
    if client not in CLIENTS or not path or "\0" in path:
        return TranscriptUpdate({}, [], {}, {}, is_behind=False, subagent_by_reply={}, instructions=[])
    try:
        return _Reader(load_client(client), json.loads(json.dumps(record(cursor))), line_limit).read(path)
    except (AttributeError, LookupError, TypeError, ValueError):
        if not cursor:
            raise
        return follow(client, path, None, line_limit)._replace(messages={})  # The cursor was damaged.


def open_regular_file(path: str) -> BinaryIO:
    """Open a regular file, or raise OSError. A plain `open` would block forever on a FIFO."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"not a regular file: {path}")
    return open(descriptor, "rb")


class _Reader:
    def __init__(self, client: Client, cursor: Record, line_limit: int) -> None:
        self._client = client
        self._line_limit = line_limit
        self._budget = _MAX_BYTES_PER_READ
        self._update = TranscriptUpdate(cursor, [], {}, {}, is_behind=False, subagent_by_reply={}, instructions=[])

    def read(self, path: str) -> TranscriptUpdate:
        files, states = [path], []
        for file in files:
            position = self._position(file)
            with suppress(OSError):
                self._read_file(file, position)
            states.append(state := position.setdefault("state", {}))
            files += [child for child in self._client.subagent_files(file, state) if child not in files]
        if self._budget > 0 and (own_total := states[0].pop("own_total", None)):
            self._update.usage.extend(claude_code.unlisted_usage(own_total, states))
        return self._update._replace(usage=dedupe_usage(self._update.usage), is_behind=self._budget <= 0)

    def _position(self, path: str) -> Record:
        """Claude Code moves a transcript to another folder when its session enters or leaves a worktree."""
        cursor, name = self._update.cursor, os.path.basename(path)
        if path not in cursor:
            moved = next((it for it in cursor if os.path.basename(it) == name and not os.path.exists(it)), path)
            cursor[path] = cursor.pop(moved, {})
        position: Record = cursor[path]
        return position

    def _read_file(self, path: str, position: Record) -> None:
        status = os.stat(path)
        stamp = [status.st_size, status.st_mtime_ns]
        if position.get("stamp") == stamp or self._budget <= 0:
            return
        with open_regular_file(path) as file:
            offset = position.get("offset")
            if was_replaced := bool(offset) and _checksum_before(file, count(offset)) != position.get("mark"):
                position.clear()
            start, state = count(position.get("offset")), position.setdefault("state", {})
            if path.endswith(".json"):
                lines = _new_messages(file, position, self._line_limit)
            else:
                lines = _new_lines(file, position, self._line_limit, self._budget)
            for line in lines:
                self._collect(line, state, was_replaced)
        self._budget -= count(position.get("offset")) - start
        position["stamp"] = stamp if self._budget > 0 else None

    def _collect(self, line: Record, state: Record, was_replaced: bool) -> None:
        """Skip the messages of a replaced file: they may have been reported already, and have no ids to compare."""
        agent, results = "", self._update.results
        for entry in self._client.entries(line, state):
            match entry:
                case Speaker():
                    agent = entry.agent
                case Message() if not was_replaced:
                    message = entry._replace(time=parse_time(string(line.get("timestamp"))))
                    self._update.messages.setdefault(agent, []).append(message)
                case Instruction() if not was_replaced:
                    self._update.instructions.append(entry)
                case ToolResult() if entry.id not in results or results[entry.id].exit_status is None:
                    results[entry.id] = entry
                case Usage() if entry.tokens:
                    self._update.usage.append(entry)
                    if agent:
                        self._update.subagent_by_reply[entry.id] = agent
                    if self._client.CLIENT == "claude-code":
                        claude_code.add_to_totals(entry, state)


def _new_lines(file: BinaryIO, position: Record, limit: int, budget: int) -> Iterator[Record]:
    """Advance `position` by up to about `budget` bytes. Stop at a half-written line, and skip any over `limit`."""
    offset = count(position.get("offset"))
    end = offset + budget
    file.seek(offset)
    while offset < end and (line := file.readline(limit + 1)):
        is_complete = line.endswith(b"\n")
        if position.get("in_long_line") or len(line) > limit:
            position["in_long_line"] = not is_complete
        elif data := record(parse_json(line.decode("utf-8", "replace").lstrip("\ufeff\0"))):
            yield data
        elif not is_complete:
            break
        offset += len(line)
    position.update(offset=offset, mark=_checksum_before(file, offset))


def _new_messages(file: BinaryIO, position: Record, limit: int) -> Iterator[Record]:
    """Read a document that the client rewrites each time. The last known message is repeated, as it may have grown."""
    if document := record(parse_json(file.read(limit))):
        messages = records(document.pop("messages", None))
        yield document
        yield from messages[max(min(count(position.get("messages")), len(messages)) - 1, 0) :]
        position["messages"] = len(messages)


def _checksum_before(file: BinaryIO, offset: int) -> int:
    start = file.seek(max(offset - _CHECKSUM_BYTES, 0))
    return crc32(file.read(offset - start))

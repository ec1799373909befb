"""A transcript read while it is written, for hooks: only what is new, at a cost that does not grow with the file."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from driftctl.model.activity import Said, Usage
from driftctl.transcripts import unlisted
from driftctl.transcripts.appended import is_as_left, new_lines, new_messages, open_regular
from driftctl.transcripts.clients import CLIENTS, Client, load
from driftctl.transcripts.entries import Answer, Entry, Speaker, once_each
from driftctl.transcripts.shapes import Record, count, record

_BUDGET = 16 << 20
"""Bytes in one look, so that a long session met for the first time does not hold up its agent."""


class News(NamedTuple):
    cursor: Record
    """JSON, for the next look at this session. It holds nothing that was said."""
    usage: list[Usage]
    """Each id once. It can come again later, or from a fork: keep the largest of each field."""
    said: dict[str, list[Said]]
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
        self._said: dict[str, list[Said]] = {}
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
            self._usage += unlisted.remainder(own_total, states)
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
                case Said() if is_heard:
                    self._said.setdefault(agent, []).append(entry)
                case Answer() if entry.id not in self._answers or self._answers[entry.id].exit_status is None:
                    self._answers[entry.id] = entry
                case Usage() if entry.tokens:
                    self._usage.append(entry)
                    if agent:
                        self._spenders[entry.id] = agent
                    if self._client.CLIENT == "claude-code":
                        unlisted.note(entry, state)

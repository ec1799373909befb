"""Reads a command's exit status, which Codex's hooks leave out, from the end of its transcript."""

import os
from contextlib import suppress

from driftctl.text.json_fields import integer, parse_json, record
from driftctl.transcripts.tail import open_regular_file

_TAIL_SIZES = (1 << 16, 1 << 22)
"""Bytes to search. The line is nearly always among the last few, but it includes the command's whole output."""


def exit_status(path: str, call_id: str) -> int | None:
    """Return the status of a command that just ended, or None if the sandbox refused it or it is not logged yet."""
    with suppress(OSError, ValueError), open_regular_file(path) as file:
        size = file.seek(0, os.SEEK_END)
        for tail_size in _TAIL_SIZES:
            file.seek(max(size - tail_size, 0))
            for line in reversed(file.read(tail_size).split(b"\n")):
                if b'"exit_code"' in line and call_id.encode("utf-8", "replace") in line:
                    event = record(record(parse_json(line)).get("payload"))
                    item = record(event.get("item")) or event
                    if call_id == item.get("id", item.get("call_id")) and "exit_code" in item:
                        return integer(item["exit_code"])
            if tail_size >= size:
                break
    return None

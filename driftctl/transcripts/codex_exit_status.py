"""Two facts that Codex's hooks leave out and its transcript holds. Each reads a bounded part of the file."""

import os
from contextlib import suppress

from driftctl.text.json_fields import integer, parsed, record, string
from driftctl.transcripts.tail import open_regular

_WINDOWS = (1 << 16, 1 << 22)
"""The line is nearly always among the last few, but it holds the command's whole output."""


def exit_status(path: str, call_id: str) -> int | None:
    """Of a command that has just ended. None if the sandbox refused it, or if its line is not there yet."""
    with suppress(OSError, ValueError), open_regular(path) as file:
        size = file.seek(0, os.SEEK_END)
        for window in _WINDOWS:
            file.seek(max(size - window, 0))
            for line in reversed(file.read(window).split(b"\n")):
                if b'"exit_code"' in line and call_id.encode("utf-8", "replace") in line:
                    event = record(record(parsed(line)).get("payload"))
                    item = record(event.get("item")) or event
                    if call_id == item.get("id", item.get("call_id")) and "exit_code" in item:
                        return integer(item["exit_code"])
            if window >= size:
                break
    return None


def originator(path: str) -> str | None:
    """`codex-tui` where someone is watching, `codex_exec` where no one is."""
    with suppress(OSError, ValueError), open_regular(path) as file:
        return string(record(record(parsed(file.readline(_WINDOWS[-1]))).get("payload")).get("originator")) or None
    return None

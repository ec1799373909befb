"""The runs of a Python brake, in an append-only JSONL file.

It is written from inside the user's agent, where a database would wait for locks and would not survive a fork.
"""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftctl.model.agent_events import Ending
from driftctl.model.runs import Feedback, LimitOffsets, RunRecord

_CURRENT, _EARLIER = "runs.jsonl", "runs.earlier.jsonl"
_MAX_FILE_SIZE = 4 << 20
"""The size in bytes at which the file is rotated, after several thousand runs. One earlier file is kept."""
_TAIL_BYTES = 32 << 10
_FIELD_TYPES: Mapping[str, Any] = {
    **dict.fromkeys(("id", "client", "task", "subagent", "reason"), str),
    **dict.fromkeys(("started", "active"), int | float),
    **dict.fromkeys(("calls", "budget"), int),
    "tokens": int | None,
    "cut_short": bool,
    "success": bool | None,
}


class RunLog:
    """A line updates the fields of earlier lines with the same id."""

    def __init__(self, store_dir: Path) -> None:
        self._files = [f"{store_dir}/{name}" for name in (_EARLIER, _CURRENT)]

    def save(self, run: RunRecord) -> None:
        self._append({name: getattr(run, name) for name in (*_FIELD_TYPES, "ending", "meter")})

    def set_feedback(self, run: str, feedback: Feedback | None) -> None:
        self._append({"id": run, "feedback": feedback})

    def latest_record(self, task: str | None) -> RunRecord | None:
        matching = [it for it in self.records(_TAIL_BYTES) if not it.subagent and task in (None, it.task)]
        return matching[-1] if matching else None

    def records(self, tail: int | None = None) -> list[RunRecord]:
        """Return the runs, oldest first, skipping invalid lines. `tail` reads only that many bytes of each file."""
        runs: dict[str, dict[str, Any]] = {}
        for line in self._lines(tail):
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                data = json.loads(line)
                runs.setdefault(data["id"], {}).update(data)
        return [run for data in runs.values() if (run := _parse_record(data))]

    def _lines(self, tail: int | None) -> Iterator[bytes]:
        for name in self._files:
            with suppress(FileNotFoundError, NotADirectoryError), open(name, "rb") as file:
                file.seek(max(0, os.path.getsize(name) - tail) if tail else 0)
                yield from filter(bytes.strip, file)

    def _append(self, data: Mapping[str, Any]) -> None:
        earlier, current = self._files
        descriptor = os.open(current, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            # The newline comes first, so that a line left incomplete by a crash does not corrupt this one.
            os.write(descriptor, f"\n{json.dumps(data)}".encode())
            if (status := os.fstat(descriptor)).st_size > _MAX_FILE_SIZE:
                with suppress(BlockingIOError, FileNotFoundError):  # Another writer is rotating it.
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(status, os.stat(current)):
                        os.replace(current, earlier)
        finally:
            os.close(descriptor)


def _parse_record(data: Mapping[str, Any]) -> RunRecord | None:
    try:
        if not all(isinstance(data[name], kind) for name, kind in _FIELD_TYPES.items()):
            return None
        return RunRecord(
            **{name: data[name] for name in _FIELD_TYPES},
            ending=Ending(data["ending"]) if data["ending"] else None,
            meter=LimitOffsets(*map(int, data["meter"])),
            feedback=Feedback(data["feedback"]) if data.get("feedback") else None,
        )
    except (ValueError, KeyError, TypeError, OverflowError):
        return None

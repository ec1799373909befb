"""The runs of a brake in Python, as lines that are only appended.

It is written from inside the user's agent, where a database would wait for locks, and not survive a fork.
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
_LARGEST = 4 << 20
"""Bytes in one file: several thousand runs. Two files are kept."""
_TAIL = 32 << 10
_TYPES: Mapping[str, Any] = {
    **dict.fromkeys(("id", "client", "task", "subagent", "reason"), str),
    **dict.fromkeys(("started", "active"), int | float),
    **dict.fromkeys(("calls", "budget"), int),
    "tokens": int | None,
    "cut_short": bool,
    "success": bool | None,
}


class RunLog:
    """A later line adds to the earlier ones with its id."""

    def __init__(self, folder: Path) -> None:
        self._files = [f"{folder}/{name}" for name in (_EARLIER, _CURRENT)]

    def save(self, run: RunRecord) -> None:
        facts = zip(run._fields, run, strict=True)
        self._append({name: value for name, value in facts if name in _TYPES or name in ("ending", "meter")})

    def set_feedback(self, run: str, feedback: Feedback | None) -> None:
        self._append({"id": run, "feedback": feedback})

    def latest_record(self, task: str | None) -> RunRecord | None:
        fitting = [it for it in self.records(_TAIL) if not it.subagent and task in (None, it.task)]
        return fitting[-1] if fitting else None

    def records(self, tail: int | None = None) -> list[RunRecord]:
        """Oldest first, and with `tail` only from so many bytes at the end. What cannot be read is passed over."""
        runs: dict[str, dict[str, Any]] = {}
        for line in self._lines(tail):
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                facts = json.loads(line)
                runs.setdefault(facts["id"], {}).update(facts)
        return [run for facts in runs.values() if (run := _record(facts))]

    def _lines(self, tail: int | None) -> Iterator[bytes]:
        for name in self._files:
            with suppress(FileNotFoundError, NotADirectoryError), open(name, "rb") as file:
                file.seek(max(0, os.path.getsize(name) - tail) if tail else 0)
                yield from filter(bytes.strip, file)

    def _append(self, facts: Mapping[str, Any]) -> None:
        earlier, current = self._files
        descriptor = os.open(current, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            # The newline comes first, so that a line which a crash has torn does not take this one with it.
            os.write(descriptor, f"\n{json.dumps(facts)}".encode())
            if (own := os.fstat(descriptor)).st_size > _LARGEST:
                with suppress(BlockingIOError, FileNotFoundError):  # Another writer is seeing to it.
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(own, os.stat(current)):
                        os.replace(current, earlier)
        finally:
            os.close(descriptor)


def _record(facts: Mapping[str, Any]) -> RunRecord | None:
    try:
        if not all(isinstance(facts[name], kind) for name, kind in _TYPES.items()):
            return None
        return RunRecord(
            **{name: facts[name] for name in _TYPES},
            ending=Ending(facts["ending"]) if facts["ending"] else None,
            meter=LimitOffsets(*map(int, facts["meter"])),
            feedback=Feedback(facts["feedback"]) if facts.get("feedback") else None,
        )
    except (ValueError, KeyError, TypeError, OverflowError):
        return None

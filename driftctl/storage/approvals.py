"""Tool calls that the proxy holds until a user approves or denies them.

Each held call is a file in the store. The waiting proxy locks it, so an unlocked file is stale. An answer renames the
file, so only the first answer counts, and only before the timeout. Nothing here waits for a lock or opens a database.
"""

import fcntl
import json
import os
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from driftctl.model.llm_messages import HoldReason
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.system.file_stamps import stat_or_none

HEARTBEAT_TIMEOUT = 10.0
"""Seconds for which a user counts as present after the dashboard's last heartbeat."""
_HELD_DIR, _HEARTBEAT_FILE, _HELD_SUFFIX = "held", "watched", ".held"


class Answer(StrEnum):
    APPROVED = "approved"
    DENIED = "denied"


class HeldCall(NamedTuple):
    id: str
    task: str
    session: int
    reason: str
    """A redacted description of what the agent is repeating."""
    finding: str | None
    since: float
    until: float
    goes_on: bool = True
    """Whether the call proceeds if nobody answers by `until`. It does not in a run that is at its limit."""
    prompt: int | None = None
    prompt_text: str = ""
    """The prompt's title, redacted."""
    run: int | None = None


def held_calls(location: Location) -> list[HeldCall]:
    """Return the calls that are waiting for an answer, oldest first."""
    found = (_read(file) for file in (location.store / _HELD_DIR).glob(f"*{_HELD_SUFFIX}"))
    return sorted(filter(None, found), key=lambda it: it.since)


def answer(location: Location, held_id: str, decision: Answer) -> HeldCall:
    held = held_calls(location)
    for call in held:
        if call.id == held_id.strip().lower():
            file = location.store / _HELD_DIR / f"{call.id}{_HELD_SUFFIX}"
            with suppress(FileNotFoundError):
                file.rename(file.with_suffix(f".{decision}"))
                return call
    others = ", ".join(it.id for it in held if it.id != held_id)
    raise DriftError(
        f"No call {held_id!r} is held. It was answered, or its time ran out.\n"
        + (f"Held now: {others}." if others else f"Nothing is held in {location.root}.")
    )


def record_heartbeat(location: Location) -> None:
    """Record that a user is present to answer. The caller must repeat this while the user stays."""
    with suppress(OSError):
        (location.store / _HEARTBEAT_FILE).touch(0o600)


def is_user_present(location: Location) -> bool:
    heartbeat = stat_or_none(location.store / _HEARTBEAT_FILE)
    return heartbeat is not None and abs(time.time() - heartbeat.st_mtime) < HEARTBEAT_TIMEOUT


class Hold:
    """The proxy's handle on a held call. The caller must release it."""

    def __init__(self, location: Location, why: HoldReason, seconds: float) -> None:
        now, directory = time.time(), location.store / _HELD_DIR
        self.call = HeldCall(
            *(os.urandom(3).hex(), why.task, why.session, why.reason, why.finding, now, now + seconds),
            goes_on=not why.is_limit,
            prompt=why.prompt,
            prompt_text=why.prompt_text,
            run=why.run,
        )
        self._file = directory / f"{self.call.id}{_HELD_SUFFIX}"
        directory.mkdir(0o700, exist_ok=True)
        _remove_stale(directory)
        self._handle = self._file.open("xb", buffering=0)
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX)
            self._handle.write(json.dumps(self.call._asdict()).encode())
        except OSError:
            self.release()
            raise

    @property
    def is_waiting(self) -> bool:
        return time.time() < self.call.until and os.path.exists(self._file)

    def release(self) -> Answer | None:
        """Stop accepting answers, and return the answer if there was one."""
        with self._handle:
            with suppress(OSError):
                self._file.unlink()
                return None
            for decision in Answer:
                with suppress(OSError):
                    self._file.with_suffix(f".{decision}").unlink()
                    return decision
        return None


def _read(file: Path) -> HeldCall | None:
    try:
        call = HeldCall(**json.loads(file.read_bytes()))
        return call if call.id == file.stem and time.time() < call.until and _is_locked(file) else None
    except (OSError, ValueError, TypeError):
        return None


def _is_locked(file: Path) -> bool:
    with file.open("rb") as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _remove_stale(directory: Path) -> None:
    """Delete the files that a killed proxy left. Keep empty ones, which another proxy may be about to lock."""
    for file in directory.iterdir():
        with suppress(OSError):
            if file.stat().st_size and not _is_locked(file):
                file.unlink()

"""Calls that the proxy holds until someone answers, and whether anyone is there to.

Each is a file in the store, locked by the proxy that waits, so none outlives it. An answer renames the file, so of two
answers, or an answer and the deadline, exactly one counts. Nothing here waits for a lock or opens a database.
"""

import fcntl
import json
import os
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from driftctl.storage.location import Location
from driftctl.system.errors import DriftError

WATCHED_FOR = 10.0
"""Seconds for which one sign of a watcher counts."""
_FOLDER, _WATCHED, _HELD = "held", "watched", ".held"


class Answer(StrEnum):
    APPROVED = "approved"
    DENIED = "denied"


class HeldCall(NamedTuple):
    id: str
    task: str
    session: int
    reason: str
    """What has been repeating, redacted."""
    finding: str | None
    """The id of the finding about it."""
    since: float
    until: float
    goes_on: bool = True
    """Whether it does so if there is no answer by then. A run at its limit does not."""


def held_calls(location: Location) -> list[HeldCall]:
    """Oldest first."""
    found = (_read(file) for file in (location.store / _FOLDER).glob(f"*{_HELD}"))
    return sorted(filter(None, found), key=lambda it: it.since)


def answer(location: Location, held_id: str, given: Answer) -> HeldCall:
    held = held_calls(location)
    for call in held:
        file = location.store / _FOLDER / f"{call.id}{_HELD}"
        if call.id == held_id.strip().lower():
            with suppress(FileNotFoundError):
                file.rename(file.with_suffix(f".{given}"))
                return call
    others = ", ".join(it.id for it in held if it.id != held_id)
    raise DriftError(
        f"No call {held_id!r} is held. It was answered, its time ran out, or it belongs to another project.\n"
        + (f"Held now: {others}." if others else f"Nothing is held in {location.root}.")
    )


def note_watcher(location: Location) -> None:
    """To be repeated within `WATCHED_FOR`, for as long as someone could answer."""
    with suppress(OSError):
        (location.store / _WATCHED).touch(0o600)


def is_watched(location: Location) -> bool:
    try:
        return abs(time.time() - (location.store / _WATCHED).stat().st_mtime) < WATCHED_FOR
    except OSError:
        return False


class Hold:
    """The side that waits. It must be released."""

    def __init__(
        self,
        location: Location,
        task: str,
        session: int,
        reason: str,
        finding: str | None,
        seconds: float,
        *,
        goes_on: bool = True,
    ) -> None:
        now, folder = time.time(), location.store / _FOLDER
        self.call = HeldCall(os.urandom(3).hex(), task, session, reason, finding, now, now + seconds, goes_on)
        self._file = folder / f"{self.call.id}{_HELD}"
        folder.mkdir(0o700, exist_ok=True)
        _sweep(folder)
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
        """The answer, if one came. After this none can."""
        with self._handle:
            with suppress(OSError):
                self._file.unlink()
                return None
            for given in Answer:
                with suppress(OSError):
                    self._file.with_suffix(f".{given}").unlink()
                    return given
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


def _sweep(folder: Path) -> None:
    """What a killed proxy left. An empty file may be one that another is about to lock."""
    for file in folder.iterdir():
        with suppress(OSError):
            if file.stat().st_size and not _is_locked(file):
                file.unlink()

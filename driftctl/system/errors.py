"""Failures that the user can act on. Each message names the cause and the remedy."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class DriftError(Exception):
    """driftctl could not do what was asked."""

    exit_status = 3


class UsageError(DriftError):
    """The arguments are invalid."""

    exit_status = 2


class OverLimit(DriftError):
    """The project is larger than a limit allows."""


class Busy(DriftError):
    """Another process holds a lock."""


class DamagedManifest(DriftError):
    """A store's `store.json` cannot be read."""

    def __init__(self, folder: Path, message: str) -> None:
        super().__init__(message)
        self.folder = folder
        self.root: Path | None = None
        """The project whose store was being looked for."""


class DatabaseFailure(DriftError):
    """One of the store's SQLite files cannot be used at the moment."""


class DamagedDatabase(DatabaseFailure):
    """One of the store's SQLite files cannot be read."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path


class DatabaseReset(DriftError):
    """A damaged database was replaced after the command had already recorded its step."""


class RetryCommand(DriftError):
    """The store was repaired or repacked before the command had changed anything, so the command can run again."""


def retry_once(work: Callable[[], T], errors: tuple[type[DriftError], ...] = (RetryCommand,)) -> T:
    try:
        return work()
    except errors:
        return work()

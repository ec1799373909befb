"""Failures that the user can act on. Each message names the cause and the remedy."""

from pathlib import Path


class DriftError(Exception):
    """driftctl could not do what was asked."""

    exit_status = 3


class UsageError(DriftError):
    """What was asked makes no sense."""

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
    """One of the store's SQLite files cannot be used just now."""


class DamagedDatabase(DatabaseFailure):
    """One of the store's SQLite files cannot be read."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path


class RetryCommand(DriftError):
    """A damaged database was started afresh before the command had changed anything, so it can be run again."""

"""The log of agent hooks' errors. It is outside the store, with fallback locations, since the disk may be the cause."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.storage.layout import project_key
from driftctl.system.errors import DriftError
from driftctl.system.file_stamps import stat_or_none
from driftctl.system.user_dirs import config_folder, state_folder
from driftctl.text.redaction import redact, secret_values

_MAX_ENTRIES = 50
_REFUSAL_SECONDS = 600
"""How long to remember that a project is too large, because finding out takes a full scan."""


class LoggedError(NamedTuple):
    time: float
    message: str


def log_error(root: Path, error: BaseException) -> None:
    text = str(error) if isinstance(error, DriftError | OSError) else f"{type(error).__name__}: {error}"
    # An error may quote the hook's payload or a setting, and so a secret.
    message = " ".join(redact(text[:4000], secret_values(os.environ), keep_ids=True).split())[:400]
    for file in _files(root, "log", create=True):
        with suppress(OSError):
            lines = [*_lines(file)[1 - _MAX_ENTRIES :], f"{time.time():.0f} {message}"]
            with open(file, "a", encoding="utf-8", errors="backslashreplace") as log:
                if len(lines) == _MAX_ENTRIES:
                    log.truncate(0)
                log.write("\n".join(lines if len(lines) == _MAX_ENTRIES else lines[-1:]) + "\n")
            return


def errors_since(root: Path, start: float) -> list[LoggedError]:
    """Return the errors logged at or after `start`, oldest first."""
    entries = (line.partition(" ") for file in _files(root, "log") for line in _lines(file))
    found = [LoggedError(int(when), message) for when, _, message in entries if when.isdecimal() and int(when) >= start]
    return sorted(found, key=lambda it: it.time)


def seconds_since_error(root: Path) -> float:
    return time.time() - _latest_mtime(_files(root, "log"))


def remember_refusal(root: Path) -> None:
    for file in _files(root, "refused", create=True):
        with suppress(OSError):
            Path(file).touch()
            return


def is_refused(root: Path) -> bool:
    """Return whether the project was recently refused as too large, and no limit or ignore file has changed since."""
    refused = _latest_mtime(_files(root, "refused"))
    config_files = (f"{config_folder()}/config.toml", f"{root}/.driftignore", f"{root}/.gitignore")
    return time.time() - refused < _REFUSAL_SECONDS and refused >= _latest_mtime(config_files)


def clear_errors(root: Path) -> None:
    for file in (*_files(root, "log"), *_files(root, "refused")):
        with suppress(OSError):
            os.unlink(file)


def _files(root: Path, suffix: str, *, create: bool = False) -> Iterator[str]:
    """Yield the file's usable locations. The fallbacks ignore TMPDIR, which may differ between a hook and `status`."""
    user, name = os.getuid(), f"{project_key(root)}.{suffix}"
    for directory in (f"{state_folder()}/faults", f"/tmp/driftctl-faults-{user}", f"/dev/shm/driftctl-faults-{user}"):
        try:
            if create:
                os.makedirs(directory, 0o700, exist_ok=True)
            status = os.lstat(directory)
        except OSError:
            continue
        if status.st_uid == user and not status.st_mode & 0o022:  # Another user could have created it first.
            yield f"{directory}/{name}"


def _lines(file: str) -> list[str]:
    try:
        return Path(file).read_text("utf-8", "replace").splitlines()
    except OSError:
        return []


def _latest_mtime(files: Iterable[str]) -> float:
    return max((status.st_mtime for file in files if (status := stat_or_none(file))), default=0.0)

"""Where hooks say that they failed. It is outside the store, and falls back on other disks, for when that is why."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.storage.layout import project_key
from driftctl.system.errors import DriftError
from driftctl.system.user_dirs import config_folder, state_folder
from driftctl.text.redaction import redact, secret_values

_KEPT = 50
_REFUSED_FOR = 600
"""Seconds. Finding out again that a project is too large takes a scan of it."""


class LoggedError(NamedTuple):
    time: float
    message: str


def log_error(root: Path, error: BaseException) -> None:
    # An error that nobody worded may quote the payload.
    is_worded = isinstance(error, DriftError | OSError)
    words = str(error) if is_worded else redact(f"{type(error).__name__}: {error}"[:4000], secret_values(os.environ))
    message = " ".join(words.split())[:400]
    for file in _files(root, "log", create=True):
        with suppress(OSError):
            lines = [*_lines(file)[1 - _KEPT :], f"{time.time():.0f} {message}"]
            with open(file, "a", encoding="utf-8", errors="backslashreplace") as log:
                if len(lines) == _KEPT:
                    log.truncate(0)
                log.write("\n".join(lines if len(lines) == _KEPT else lines[-1:]) + "\n")
            return


def errors_since(root: Path, start: float) -> list[LoggedError]:
    """Oldest first."""
    entries = (line.partition(" ") for file in _files(root, "log") for line in _lines(file))
    found = [LoggedError(int(when), message) for when, _, message in entries if when.isdecimal() and int(when) >= start]
    return sorted(found, key=lambda it: it.time)


def seconds_since_error(root: Path) -> float:
    return time.time() - _latest_change(_files(root, "log"))


def remember_refusal(root: Path) -> None:
    for file in _files(root, "refused", create=True):
        with suppress(OSError):
            return Path(file).touch()
    return None


def is_refused(root: Path) -> bool:
    """A change to the limits, or to what is left out, is worth another try at once."""
    refused = _latest_change(_files(root, "refused"))
    remedies = (f"{config_folder()}/config.toml", f"{root}/.driftignore", f"{root}/.gitignore")
    return time.time() - refused < _REFUSED_FOR and refused >= _latest_change(iter(remedies))


def forget(root: Path) -> None:
    for file in (*_files(root, "log"), *_files(root, "refused")):
        with suppress(OSError):
            os.unlink(file)


def _files(root: Path, kind: str, *, create: bool = False) -> Iterator[str]:
    """The fallbacks are the same in any environment, because a hook's is not that of `status`."""
    user, name = os.getuid(), f"{project_key(root)}.{kind}"
    for folder in (f"{state_folder()}/faults", f"/tmp/driftctl-faults-{user}", f"/dev/shm/driftctl-faults-{user}"):
        try:
            if create:
                os.makedirs(folder, 0o700, exist_ok=True)
            facts = os.lstat(folder)
        except OSError:
            continue
        if facts.st_uid == user and not facts.st_mode & 0o022:  # Anyone could have made one of these first.
            yield f"{folder}/{name}"


def _lines(file: str) -> list[str]:
    try:
        return Path(file).read_text("utf-8", "replace").splitlines()
    except OSError:
        return []


def _latest_change(files: Iterator[str]) -> float:
    times = [0.0]
    for file in files:
        with suppress(OSError):
            times.append(os.stat(file).st_mtime)
    return max(times)

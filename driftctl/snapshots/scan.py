"""Reading the project's files into the shadow repository."""

import os
import stat
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from driftctl.model.errors import DriftError
from driftctl.model.forms import Form, format_value
from driftctl.model.paths import encode, folder_of, folders_above, is_within
from driftctl.model.progress import Observer
from driftctl.model.settings import Settings
from driftctl.model.steps import EXECUTABLE, LINK, REGULAR, Entry, Skip, State, usual_permissions
from driftctl.snapshots.exclusions import Exclusions
from driftctl.snapshots.listing import Listing

_SECOND = 1_000_000_000
_FINE_TICK, _COARSE_TICK = _SECOND // 20, 2 * _SECOND


@dataclass(frozen=True)
class Scan:
    state: State
    stamps: Mapping[str, str]
    """For each file that was read, the stamp under which it need not be read again. Empty: read it next time."""


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def mode_of(status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return LINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR


def read_file(name: bytes, status: os.stat_result, limit: int, folder: int | None = None) -> bytes:
    """A file's bytes or a link's target, cut just past the limit. Never follows a link or waits on a pipe."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(name, dir_fd=folder)
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        content = file.read(status.st_size + 1)
        return content + file.read(max(0, limit + 1 - len(content))) if len(content) > status.st_size else content


class Scanner:
    """One pass over the project."""

    def __init__(self, root: Path, previous: State, stamps: Mapping[str, str], settings: Settings) -> None:
        self._root = bytes(root) + b"/"
        self._previous = previous
        self._known_stamps = stamps
        self._settings = settings
        self._started = time.time_ns()
        self._files: dict[str, Entry] = {}
        self._permissions: dict[str, int] = {}
        self._skipped: dict[str, Skip] = {}
        self._stamps: dict[str, str] = {}
        self._folders: dict[str, type[OSError] | None] = {"": None}

    def scan(
        self,
        listing: Listing,
        write_blob: Callable[[bytes], str],
        observer: Observer,
        dirty: Collection[str] | None = None,
    ) -> Scan:
        """With `dirty`, only those paths and what is below them are looked at."""
        self._refuse_too_many(len(listing.paths))
        paths = listing.paths | self._previous.files.keys()
        if dirty is not None:
            paths = {path for path in paths if is_within(path, dirty)}
            self._keep_all_outside(dirty)
        unread = self._sort_out(paths, listing)
        if not self._previous.files:
            self._refuse_too_large(sum(status.st_size for status in unread.values()))
        for done, path in enumerate(sorted(unread), 1):
            self._store(path, unread[path], write_blob)
            observer.progress("Storing files", done, len(unread))
        self._note_folders()
        return Scan(State(self._files, self._permissions, self._skipped, self._previous.umask), self._stamps)

    def _sort_out(self, paths: Collection[str], listing: Listing) -> dict[str, os.stat_result]:
        """Settles every path that need not be read, and returns the rest."""
        exclusions = Exclusions(self._settings.secrets_patterns)
        unread = {}
        for path in paths:
            try:
                status = self._status(path)
            except FileNotFoundError:
                if path in listing.sparse and path in self._previous.files:
                    self._skip(path, Skip.SPARSE)
                continue
            except NotADirectoryError:
                continue
            except OSError:
                self._skip(path, Skip.UNREADABLE)
                continue
            if stat.S_ISDIR(status.st_mode):
                continue
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                self._skip(path, Skip.SPECIAL)
            elif path not in listing.paths:
                self._skip_unlisted(path)
            elif reason := exclusions.reason(path, mode_of(status)):
                self._skip(path, reason)
            elif status.st_size > self._settings.limits_file_size:
                self._skip(path, Skip.TOO_LARGE)
            elif self._known_stamps.get(path) == stamp_of(status):
                self._hold(path, self._previous.files[path].blob, status)
            else:
                unread[path] = status
        return unread

    def _status(self, path: str) -> os.stat_result:
        if fault := self._fault_of(folder_of(path)):
            raise fault
        return os.lstat(self._root + encode(path))

    def _fault_of(self, folder: str) -> type[OSError] | None:
        """git still lists `d/f` when `d` has become a link, and what is behind a link is not the project's."""
        if folder not in self._folders:
            try:
                status = self._status(folder)
                self._folders[folder] = None if stat.S_ISDIR(status.st_mode) else NotADirectoryError
                if stat.S_ISDIR(status.st_mode):
                    self._note_permissions(f"{folder}/", status, executable=True)
            except OSError as error:
                self._folders[folder] = type(error)
        return self._folders[folder]

    def _skip_unlisted(self, path: str) -> None:
        """The file is there, and git no longer names it."""
        folder, _, name = (self._root + encode(path)).rpartition(b"/")
        try:
            # Where case does not count, the old spelling of a renamed file still opens.
            if not os.path.lexists(folder + b"/" + name.swapcase()) or name in os.listdir(folder):
                self._skip(path, Skip.IGNORED if os.access(folder, os.R_OK) else Skip.UNREADABLE)
        except OSError:
            self._skip(path, Skip.UNREADABLE)

    def _store(self, path: str, status: os.stat_result, write_blob: Callable[[bytes], str]) -> None:
        try:
            content = read_file(self._root + encode(path), status, self._settings.limits_file_size)
        except OSError as error:
            self._skip(path, Skip.VANISHED if isinstance(error, FileNotFoundError) else Skip.UNREADABLE)
            return
        if len(content) > self._settings.limits_file_size:
            self._skip(path, Skip.TOO_LARGE)
            return
        self._hold(path, write_blob(content), status)
        # A second write within the same tick of the clock would leave the stamp as it is.
        tick = _FINE_TICK if status.st_ctime_ns % _SECOND else _COARSE_TICK
        settled = max(status.st_mtime_ns, status.st_ctime_ns) < self._started - tick
        self._stamps[path] = stamp_of(status) if settled else ""

    def _hold(self, path: str, blob: str, status: os.stat_result) -> None:
        mode = mode_of(status)
        self._files[path] = Entry(blob, mode)
        if mode != LINK:
            self._note_permissions(path, status, executable=mode == EXECUTABLE)

    def _note_permissions(self, path: str, status: os.stat_result, *, executable: bool) -> None:
        if (bits := status.st_mode & 0o777) != usual_permissions(executable, self._previous.umask):
            self._permissions[path] = bits

    def _note_folders(self) -> None:
        """Only folders that hold a stored file are part of a step."""
        if unusual := [path for path in self._permissions if path.endswith("/")]:
            parents = {folder_of(path) for path in self._files}
            used = parents.union(*(folders_above(folder) for folder in parents))
            for path in unusual:
                if path[:-1] not in used:
                    del self._permissions[path]

    def _skip(self, path: str, reason: Skip) -> None:
        """Skipped is never deleted: the last stored version stays."""
        self._skipped[path] = reason
        if path in self._previous.files:
            self._files[path] = self._previous.files[path]
        if path in self._previous.permissions:
            self._permissions[path] = self._previous.permissions[path]

    def _keep_all_outside(self, dirty: Collection[str]) -> None:
        previous = self._previous
        self._files.update((path, it) for path, it in previous.files.items() if not is_within(path, dirty))
        self._skipped.update((path, it) for path, it in previous.skipped.items() if not is_within(path, dirty))
        self._permissions.update((path, it) for path, it in previous.permissions.items() if not is_within(path, dirty))

    def _refuse_too_many(self, count: int) -> None:
        if count > self._settings.limits_files:
            raise DriftError(
                f"The project has {count:,} files, more than limits.files ({self._settings.limits_files:,}).\n"
                "Leave folders out in .driftignore, or raise the limit with `driftctl config set`."
            )

    def _refuse_too_large(self, size: int) -> None:
        if size > (limit := self._settings.limits_first_snapshot):
            raise DriftError(
                f"The project holds {size:,} bytes, more than limits.first_snapshot ({format_value(Form.SIZE, limit)})."
                "\nLeave folders out in .driftignore, or raise the limit with `driftctl config set`."
            )

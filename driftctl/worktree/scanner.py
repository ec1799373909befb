"""Reading the project's files into the shadow repository."""

import os
import stat
import time
from collections.abc import Callable, Collection, Mapping, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from driftctl.config.exclusions import Exclusions
from driftctl.config.settings import Settings
from driftctl.config.value_types import ValueType, format_value
from driftctl.model.steps import EXECUTABLE, LINK, REGULAR, Entry, Skip, State, usual_permissions
from driftctl.system.errors import OverLimit
from driftctl.system.file_stamps import file_stamp
from driftctl.system.paths import encode, folder_of, folders_above
from driftctl.system.reporter import Reporter
from driftctl.worktree.git.ls_files import Listing
from driftctl.worktree.stat_cache import ABSENT, folder_stamp

_SECOND = 1_000_000_000
_FINE_TICK, _COARSE_TICK = _SECOND // 20, 2 * _SECOND
_PASSING = (Skip.UNREADABLE, Skip.VANISHED)
"""These can end with no change to the file itself."""


@dataclass(frozen=True)
class Scan:
    state: State
    """Of the paths that were looked at."""
    stamps: Mapping[str, str]
    """For each file that was read, the stamp under which it need not be read again. Empty: read it next time."""
    seen: Mapping[str, int]
    """For the census, as are the rest."""
    folders: Mapping[str, int]
    unsettled: Set[str]
    linked: Set[str]


class Blobs(Protocol):
    def write_blob(self, content: bytes) -> str: ...
    def writing(self, count: int) -> AbstractContextManager[None]: ...


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def is_settled(status: os.stat_result, now: int) -> bool:
    """A second write within the same tick of the clock would leave the stamp as it is."""
    tick = _FINE_TICK if status.st_ctime_ns % _SECOND else _COARSE_TICK
    # An archive can set a time of writing far ahead, which the next write would bring back.
    return not any(-tick <= now - it <= tick for it in (status.st_mtime_ns, status.st_ctime_ns)) and (
        status.st_ctime_ns < now
    )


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
    """One pass over some of the project's files."""

    def __init__(self, root: Path, previous: State, stamps: Mapping[str, str], settings: Settings) -> None:
        """`previous` need only cover the paths that will be looked at, and the folders above them."""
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
        self._seen: dict[str, int] = {}
        self._seen_folders: dict[str, int] = {}
        self._linked: set[str] = set()

    def scan(
        self,
        paths: Collection[str],
        listing: Listing,
        blobs: Blobs,
        reporter: Reporter,
        *,
        is_first: bool,
        holds_others: Callable[[str], bool] = lambda _: False,
    ) -> Scan:
        """`holds_others` says whether a folder has stored files that are not among the paths."""
        self._refuse_too_many(len(listing.paths))
        unread = self._sort_out(paths, listing)
        if is_first:
            self._refuse_too_large(sum(status.st_size for status in unread.values()))
        with blobs.writing(len(unread)):
            for done, path in enumerate(sorted(unread), 1):
                self._store(path, unread[path], blobs.write_blob)
                reporter.progress("Storing files", done, len(unread))
        self._note_folders(holds_others)
        state = State(self._files, self._permissions, self._skipped, self._previous.umask)
        unsettled = {path for path, stamp in self._stamps.items() if not stamp}
        unsettled.update(path for path, reason in self._skipped.items() if reason in _PASSING)
        return Scan(state, self._stamps, self._seen, self._seen_folders, unsettled, self._linked)

    def _sort_out(self, paths: Collection[str], listing: Listing) -> dict[str, os.stat_result]:
        """Settles every path that need not be read, and returns the rest."""
        exclusions = Exclusions(self._settings.secrets_patterns)
        unread = {}
        for path in paths:
            self._seen[path] = ABSENT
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
            self._seen[path] = file_stamp(status)
            if stat.S_ISDIR(status.st_mode):
                continue
            if status.st_nlink > 1:
                self._linked.add(path)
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
            self._seen_folders[folder] = ABSENT
            try:
                status = self._status(folder)
                self._seen_folders[folder] = folder_stamp(status)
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
        self._stamps[path] = stamp_of(status) if is_settled(status, self._started) else ""

    def _hold(self, path: str, blob: str, status: os.stat_result) -> None:
        mode = mode_of(status)
        self._files[path] = Entry(blob, mode)
        if mode != LINK:
            self._note_permissions(path, status, executable=mode == EXECUTABLE)

    def _note_permissions(self, path: str, status: os.stat_result, *, executable: bool) -> None:
        if (bits := status.st_mode & 0o777) != usual_permissions(executable, self._previous.umask):
            self._permissions[path] = bits

    def _note_folders(self, holds_others: Callable[[str], bool]) -> None:
        """Only folders that hold a stored file are part of a step."""
        if unusual := [path for path in self._permissions if path.endswith("/")]:
            parents = {folder_of(path) for path in self._files}
            used = parents.union(*(folders_above(folder) for folder in parents))
            for path in unusual:
                if path[:-1] not in used and not holds_others(path[:-1]):
                    del self._permissions[path]

    def _skip(self, path: str, reason: Skip) -> None:
        """Skipped is never deleted: the last stored version stays."""
        self._skipped[path] = reason
        if path in self._previous.files:
            self._files[path] = self._previous.files[path]
        if path in self._previous.permissions:
            self._permissions[path] = self._previous.permissions[path]

    def _refuse_too_many(self, count: int) -> None:
        if count > self._settings.limits_files:
            raise OverLimit(
                f"The project has {count:,} files, more than limits.files ({self._settings.limits_files:,}).\n"
                "Leave folders out in .driftignore, or raise the limit with `driftctl config set`."
            )

    def _refuse_too_large(self, size: int) -> None:
        if size > (limit := self._settings.limits_first_snapshot):
            raise OverLimit(
                f"The project holds {size:,} bytes, more than limits.first_snapshot "
                f"({format_value(ValueType.SIZE, limit)})."
                "\nLeave folders out in .driftignore, or raise the limit with `driftctl config set`."
            )

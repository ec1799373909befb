"""Reading the project's files into the shadow repository."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Protocol

from driftctl.config.exclusions import Exclusions, is_secret_unless_tracked
from driftctl.config.settings import Settings
from driftctl.config.value_types import ValueType, format_value
from driftctl.model.steps import EXECUTABLE, LINK, REGULAR, Entry, Skip, State, usual_permissions
from driftctl.system.errors import OverLimit
from driftctl.system.file_stamps import file_stamp
from driftctl.system.paths import encode, folder_of, folders_above, is_within
from driftctl.system.reporter import Reporter
from driftctl.text.private_keys import is_private_key
from driftctl.worktree.git.ls_files import Listing
from driftctl.worktree.spelling import Spelling
from driftctl.worktree.stat_cache import ABSENT, folder_stamp

_SECOND = 1_000_000_000
_FINE_TICK, _COARSE_TICK = _SECOND // 20, 2 * _SECOND
_TRANSIENT_SKIPS = (Skip.UNREADABLE, Skip.VANISHED)
"""These can end without any change to the file's stamp."""
_LIMIT_HINT = "Leave folders out in .driftignore, or raise the limit with `driftctl config set`."


@dataclass(frozen=True)
class Scan:
    state: State
    """Covers only the scanned paths."""
    stamps: dict[str, str] = field(default_factory=dict)
    """The stamp of each file that was read. It ends in the inode, and is only that if it cannot be trusted."""
    seen: dict[str, int] = field(default_factory=dict)
    """This field and those below update the stat cache."""
    folders: dict[str, int] = field(default_factory=dict)
    dirty: set[str] = field(default_factory=set)
    linked: set[str] = field(default_factory=set)


class BlobWriter(Protocol):
    def write_blob(self, content: bytes) -> str: ...
    def writing(self, count: int) -> AbstractContextManager[None]: ...


def index_stamp(status: os.stat_result) -> str:
    """Return a stamp. Its first number goes up with each new rule about content, so that files are read again."""
    return f"2 {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def is_stamp_reliable(status: os.stat_result, now: int) -> bool:
    """Return whether the file is old enough to trust its stamp. A second write in one clock tick leaves it the same."""
    tick = _FINE_TICK if status.st_ctime_ns % _SECOND else _COARSE_TICK
    # An mtime far in the future, as an archive can set, is safe: the next write resets it.
    return now - status.st_ctime_ns > tick and abs(now - status.st_mtime_ns) > tick


def git_mode(status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return LINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR


def read_file(name: bytes, status: os.stat_result, limit: int, folder: int | None = None) -> bytes:
    """Return a file's bytes, cut just past the limit, or a link's target. Never follow a link or block on a pipe."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(name, dir_fd=folder)
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        content = file.read(status.st_size + 1)
        return content + file.read(max(0, limit + 1 - len(content))) if len(content) > status.st_size else content


class Scanner:
    """One pass over some of the project's files."""

    def __init__(self, root: Path, previous: State, stamps: Mapping[str, str], settings: Settings) -> None:
        """`previous` need only cover the paths to scan, and the folders above them."""
        self._root = bytes(root) + b"/"
        self._spelling = Spelling(root)
        self._previous = previous
        self._known_stamps = stamps
        self._settings = settings
        self._started = time.time_ns()
        self._files: dict[str, Entry] = {}
        self._permissions: dict[str, int] = {}
        self._skipped: dict[str, Skip] = {}
        self._folder_errors: dict[str, type[OSError] | None] = {"": None}
        self._result = Scan(State(self._files, self._permissions, self._skipped, previous.umask))

    def scan(
        self,
        paths: Collection[str],
        listing: Listing,
        blobs: BlobWriter,
        reporter: Reporter,
        *,
        is_first: bool,
        encrypted: Collection[str],
        has_other_files: Callable[[str], bool] = lambda _: False,
    ) -> Scan:
        """Store the changed files. The callback says whether a folder has stored files that are not among `paths`."""
        if (count := len(listing.paths)) > (limit := self._settings.limits_files):
            raise OverLimit(f"The project has {count:,} files, more than limits.files ({limit:,}).\n{_LIMIT_HINT}")
        for reason in listing.refused.values():
            reporter.warn(f"A nested repository is not recorded, because {reason}")
        unread = self._files_to_read(paths, listing, encrypted)
        if is_first:
            check_first_snapshot(sum(status.st_size for status in unread.values()), self._settings)
        with blobs.writing(len(unread)):
            for done, path in enumerate(sorted(unread), 1):
                self._store(path, unread[path], blobs.write_blob)
                reporter.progress("Storing files", done, len(unread))
        self._drop_empty_folders(has_other_files)
        return self._result

    def survey(self, paths: Iterable[str]) -> tuple[dict[str, os.stat_result], Scan]:
        """Return the status of each path that has one, and a scan that holds only the stamps, both in order."""
        statuses: dict[str, os.stat_result] = {}
        result, in_order = self._result, sorted(paths)  # The kernel finds a folder's files fastest in a row.
        root = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for folder, group in groupby(in_order, folder_of):
                for path in () if self._folder_error(folder) else group:
                    try:
                        statuses[path] = os.lstat(encode(path), dir_fd=root)
                    except OSError:
                        continue
        finally:
            os.close(root)
        result.seen.update(dict.fromkeys(in_order, ABSENT))
        result.seen.update(zip(statuses, map(file_stamp, statuses.values()), strict=True))
        result.linked.update(path for path, it in statuses.items() if it.st_nlink > 1 and not stat.S_ISDIR(it.st_mode))
        return statuses, result

    def _files_to_read(
        self, paths: Collection[str], listing: Listing, encrypted: Collection[str]
    ) -> dict[str, os.stat_result]:
        """Record each path that need not be read, and return the others with their status."""
        exclusions = Exclusions(self._settings.secrets_patterns)
        unread, worktrees = {}, tuple(f"{it}/" for it in listing.worktrees)
        for path in paths:
            if path.startswith(worktrees):  # It was stored earlier. With no stamp, it is not looked at again.
                self._skip(path, Skip.IGNORED)
                continue
            self._result.seen[path] = ABSENT
            try:
                status = self._lstat(path)
            except FileNotFoundError:
                if path in listing.sparse and path in self._previous.files:
                    self._skip(path, Skip.SPARSE)
                continue
            except NotADirectoryError:
                continue
            except OSError:
                self._skip(path, Skip.UNREADABLE)
                continue
            self._result.seen[path] = file_stamp(status)
            if stat.S_ISDIR(status.st_mode):
                continue
            if status.st_nlink > 1:
                self._result.linked.add(path)
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                self._skip(path, Skip.SPECIAL)
            elif path not in listing.paths:
                self._skip_unlisted(path, listing)
            elif reason := exclusions.reason(path, git_mode(status)):
                self._skip(path, reason)
            elif path in encrypted or (not listing.is_tracked(path) and is_secret_unless_tracked(path)):
                self._skip(path, Skip.SECRET)
            elif status.st_size > self._settings.limits_file_size:
                self._skip(path, Skip.TOO_LARGE)
            elif self._known_stamps.get(path) == index_stamp(status):
                self._add_file(path, self._previous.files[path].blob, status)
            else:
                unread[path] = status
        return unread

    def _lstat(self, path: str) -> os.stat_result:
        if error := self._folder_error(folder_of(path)):
            raise error
        return os.lstat(self._root + encode(path))

    def _folder_error(self, folder: str) -> type[OSError] | None:
        """Return why a folder cannot be entered. git still lists `d/f` after `d` became a link, so check for that."""
        if folder not in self._folder_errors:
            self._result.folders[folder] = ABSENT
            try:
                status = self._lstat(folder)
                self._result.folders[folder] = folder_stamp(status)
                self._folder_errors[folder] = None if stat.S_ISDIR(status.st_mode) else NotADirectoryError
                if stat.S_ISDIR(status.st_mode):
                    self._record_permissions(f"{folder}/", status, executable=True)
            except OSError as error:
                self._folder_errors[folder] = type(error)
        return self._folder_errors[folder]

    def _skip_unlisted(self, path: str, listing: Listing) -> None:
        """Skip a file that exists, but that git no longer lists."""
        if self._spelling.real(path) == path:  # Otherwise it was renamed, and only opens under its old name.
            is_readable = os.access(self._root + encode(folder_of(path)), os.R_OK)
            self._skip(path, Skip.IGNORED if is_readable and not is_within(path, listing.refused) else Skip.UNREADABLE)

    def _store(self, path: str, status: os.stat_result, write_blob: Callable[[bytes], str]) -> None:
        try:
            content = read_file(self._root + encode(path), status, self._settings.limits_file_size)
        except OSError as error:
            self._skip(path, Skip.VANISHED if isinstance(error, FileNotFoundError) else Skip.UNREADABLE)
            return
        if len(content) > self._settings.limits_file_size:
            self._skip(path, Skip.TOO_LARGE)
            return
        if not (is_reliable := is_stamp_reliable(status, self._started)):
            self._result.dirty.add(path)
        if is_private_key(content):
            self._skip(path, Skip.SECRET)
            return
        self._add_file(path, write_blob(content), status)
        self._result.stamps[path] = index_stamp(status) if is_reliable else str(status.st_ino)

    def _add_file(self, path: str, blob: str, status: os.stat_result) -> None:
        mode = git_mode(status)
        self._files[path] = Entry(blob, mode)
        if mode != LINK:
            self._record_permissions(path, status, executable=mode == EXECUTABLE)

    def _record_permissions(self, path: str, status: os.stat_result, *, executable: bool) -> None:
        if (bits := status.st_mode & 0o777) != usual_permissions(executable, self._previous.umask):
            self._permissions[path] = bits

    def _drop_empty_folders(self, holds_others: Callable[[str], bool]) -> None:
        """Drop the permissions of folders with no stored file, which are not part of a step."""
        if unusual := [path for path in self._permissions if path.endswith("/")]:
            parents = {folder_of(path) for path in self._files}
            used = parents.union(*(folders_above(folder) for folder in parents))
            for path in unusual:
                if path[:-1] not in used and not holds_others(path[:-1]):
                    del self._permissions[path]

    def _skip(self, path: str, reason: Skip) -> None:
        """Record a skipped file. It keeps its last stored version, and does not count as deleted."""
        self._skipped[path] = reason
        if reason in _TRANSIENT_SKIPS:
            self._result.dirty.add(path)
        if path in self._previous.files:
            self._files[path] = self._previous.files[path]
        if path in self._previous.permissions:
            self._permissions[path] = self._previous.permissions[path]


def check_first_snapshot(size: int, settings: Settings) -> None:
    if size > (limit := settings.limits_first_snapshot):
        setting = f"limits.first_snapshot ({format_value(ValueType.SIZE, limit)})"
        raise OverLimit(f"The project holds {size:,} bytes, more than {setting}.\n{_LIMIT_HINT}")

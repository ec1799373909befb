"""Watching the project's folders with inotify.

inotify queues an event before the write that caused it returns, so an emptied queue has reported every finished write.
No other platform's watcher guarantees that, and neither does inotify on a file system that other machines can write.
"""

import errno
import os
import re
import select
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.system.paths import decode, encode, is_within
from driftctl.worktree.spelling import ignores_case

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    _NAME_MASK = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
    _WRITE_MASK = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
    _SAVED_MASK = flags.CLOSE_WRITE | flags.MOVED_TO
    _MASK = _NAME_MASK | _WRITE_MASK | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR | flags.DONT_FOLLOW

_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "jfs", "tmpfs", "ramfs", "overlay"}
_MAX_PENDING_PATHS = 50_000


class Unwatchable(Exception):
    """inotify could miss a write here. The message says why."""


@dataclass
class FileEvents:
    written: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)
    """Files that were created, deleted or renamed."""
    folders: set[str] = field(default_factory=set)
    is_incomplete: bool = False


class FolderWatch:
    def __init__(self, root: Path) -> None:
        if sys.platform != "linux":
            raise Unwatchable("only Linux has a watch that reports every write in time")
        if ignores_case(root):
            raise Unwatchable("the disk ignores case, so an event may name a file in another spelling")
        self._root = bytes(root)
        self._folders: dict[int, str] = {}
        self._events = FileEvents(is_incomplete=True)
        self.git_folders: set[str] = set()
        """The watched folders that contain a `.git`."""
        try:
            self._mounts = open("/proc/self/mountinfo", "rb", buffering=0)  # noqa: SIM115
            self._inotify = INotify(nonblocking=True)
        except OSError as error:
            raise Unwatchable(f"inotify is not available ({error.strerror})") from error
        self._mount_changes = select.poll()
        self._mount_changes.register(self._mounts, select.POLLPRI)

    def fileno(self) -> int:
        return int(self._inotify.fileno())

    def close(self) -> None:
        self._inotify.close()
        self._mounts.close()

    def read_events(self) -> list[str]:
        """Read the pending events, so that the kernel's queue does not overflow. Return the files that were saved."""
        events, saved = self._events, []
        for watch_id, mask, _, raw_name in self._inotify.read(timeout=0):
            folder = self._folders.get(watch_id)
            if mask & (flags.Q_OVERFLOW | flags.UNMOUNT) or (folder == "" and not raw_name):
                events.is_incomplete = True
            if mask & flags.IGNORED:
                self._folders.pop(watch_id, None)
            if folder is not None and raw_name and not events.is_incomplete:
                name = decode(os.fsencode(raw_name))
                kind = events.folders if mask & flags.ISDIR else events.named if mask & _NAME_MASK else events.written
                kind.add(path := f"{folder}/{name}" if folder else name)
                saved += [path] if mask & _SAVED_MASK else []
        if len(events.written) + len(events.named) + len(events.folders) > _MAX_PENDING_PATHS:
            self._events = FileEvents(is_incomplete=True)
        return saved

    def take_events(self) -> FileEvents:
        self.read_events()
        events, self._events = self._events, FileEvents()
        events.is_incomplete |= bool(self._mount_changes.poll(0))
        return events

    def watch_trees(self, paths: Collection[str], find_ignored: Callable[[Collection[str]], set[str]]) -> set[str]:
        """Watch the folders at and below the paths, except the ignored ones. Return those that are newly watched."""
        before = {watch_id: it for watch_id, it in self._folders.items() if is_within(it, paths)}
        self.git_folders = {it for it in self.git_folders if not is_within(it, paths)}
        watched: dict[int, str] = {}
        level = {it for it in paths if not it or os.path.isdir(self._absolute(it))}
        while level := level - find_ignored(level - {""}):
            level = {inner for folder in level for inner in self._add(folder, watched)}
        for watch_id in before.keys() - watched.keys():
            del self._folders[watch_id]
            with suppress(OSError):
                self._inotify.rm_watch(watch_id)
        self._folders |= watched
        if "" in paths:
            self._require_local_mounts(watched.values())
        return {folder for watch_id, folder in watched.items() if before.get(watch_id) != folder}

    def _add(self, folder: str, watched: dict[int, str]) -> list[str]:
        """Watch a folder, then list its subfolders. In that order, one created meanwhile is listed or reported."""
        name, base = self._absolute(folder), f"{folder}/" if folder else ""
        try:
            watch_id = self._inotify.add_watch(name, _MASK)
            if watched.setdefault(watch_id, folder) != folder and os.path.lexists(self._absolute(watched[watch_id])):
                raise Unwatchable(f"{folder} is mounted in two places")
            watched[watch_id] = folder
            with os.scandir(name) as found:
                entries = list(found)
            if any(it.name == b".git" for it in entries):
                self.git_folders.add(folder)
            return [base + decode(it.name) for it in entries if it.name != b".git" and it.is_dir(follow_symlinks=False)]
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise Unwatchable("there are too few inotify watches; raise fs.inotify.max_user_watches") from error
            # A folder that cannot be entered cannot be stored either, and its parent's watch reports a chmod.
            if error.errno in (errno.ENOENT, errno.ENOTDIR) or not os.access(name, os.X_OK):
                return []
            raise Unwatchable(f"{folder or 'the root'} cannot be watched ({error.strerror})") from error

    def _require_local_mounts(self, folders: Iterable[str]) -> None:
        self._mounts.seek(0)
        rows = [line.partition(b" - ") for line in self._mounts.readall().splitlines()]
        fs_types = {_unescape_octal(left.split()[4]): right.split()[0].decode() for left, _, right in rows}
        ancestors = (it for it in fs_types if (self._root + b"/").startswith(it.rstrip(b"/") + b"/"))
        root_mount = max(ancestors, key=len, default=b"")
        for mount in (root_mount, *(fs_types.keys() & map(self._absolute, folders))):
            if (kind := fs_types.get(mount, "unknown")) not in _LOCAL:
                raise Unwatchable(f"a file system of type {kind} does not report every write")

    def _absolute(self, folder: str) -> bytes:
        return self._root + b"/" + encode(folder) if folder else self._root


def _unescape_octal(path: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), path)

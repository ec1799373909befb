"""Hearing from the kernel what changes in the project's folders.

inotify queues an event before the write that caused it returns, so whoever empties the queue knows of every write that
has finished. No other system's watch promises that, and neither does inotify on a file system that others can write.
"""

import errno
import os
import select
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.system.paths import decode, encode, is_within

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    _NAMING = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
    _WRITING = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
    _MASK = _NAMING | _WRITING | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR | flags.DONT_FOLLOW

_LOCAL = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "jfs", "tmpfs", "ramfs", "overlay"}
)
_MOST_NAMES = 50_000


class Unwatchable(Exception):
    """Says why the watch could miss a write."""


@dataclass
class FileEvents:
    written: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)
    """Files that came or went."""
    folders: set[str] = field(default_factory=set)
    is_incomplete: bool = False


class FolderWatch:
    def __init__(self, root: Path) -> None:
        if sys.platform != "linux":
            raise Unwatchable("only Linux has a watch that reports every write in time")
        self._root = bytes(root)
        self._folders: dict[int, str] = {}
        self._news = FileEvents(is_incomplete=True)
        self.git_folders: set[str] = set()
        """Those that hold a `.git`."""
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

    def listen(self) -> None:
        """Empties the kernel's queue, which holds only so much."""
        news = self._news
        for number, mask, _, raw_name in self._inotify.read(timeout=0):
            folder = self._folders.get(number)
            if mask & (flags.Q_OVERFLOW | flags.UNMOUNT) or (folder == "" and not raw_name):
                news.is_incomplete = True
            if mask & flags.IGNORED:
                self._folders.pop(number, None)
            if folder is not None and raw_name and not news.is_incomplete:
                name = decode(os.fsencode(raw_name))
                kind = news.folders if mask & flags.ISDIR else news.named if mask & _NAMING else news.written
                kind.add(f"{folder}/{name}" if folder else name)
        if len(news.written) + len(news.named) + len(news.folders) > _MOST_NAMES:
            self._news = FileEvents(is_incomplete=True)

    def take_news(self) -> FileEvents:
        self.listen()
        news, self._news = self._news, FileEvents()
        news.is_incomplete |= bool(self._mount_changes.poll(0))
        return news

    def cover(self, places: Collection[str], needless: Callable[[Collection[str]], set[str]]) -> set[str]:
        """Watches the folders at and below some places, and no others there. Returns those that were not watched."""
        before = {number: it for number, it in self._folders.items() if is_within(it, places)}
        self.git_folders = {it for it in self.git_folders if not is_within(it, places)}
        now: dict[int, str] = {}
        level = {it for it in places if not it or os.path.isdir(self._name(it))}
        while level := level - needless(level - {""}):
            level = {inner for folder in level for inner in self._add(folder, now)}
        for number in before.keys() - now.keys():
            del self._folders[number]
            with suppress(OSError):
                self._inotify.rm_watch(number)
        self._folders |= now
        if "" in places:
            self._refuse_foreign_mounts(now.values())
        return {folder for number, folder in now.items() if before.get(number) != folder}

    def _add(self, folder: str, watched: dict[int, str]) -> list[str]:
        """The watch comes first, so that a folder made meanwhile is either found or heard of."""
        name, base = self._name(folder), f"{folder}/" if folder else ""
        try:
            number = self._inotify.add_watch(name, _MASK)
            if watched.setdefault(number, folder) != folder and os.path.lexists(self._name(watched[number])):
                raise Unwatchable(f"{folder} is mounted in two places")
            watched[number] = folder
            with os.scandir(name) as found:
                entries = list(found)
            if any(it.name == b".git" for it in entries):
                self.git_folders.add(folder)
            return [base + decode(it.name) for it in entries if it.name != b".git" and it.is_dir(follow_symlinks=False)]
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise Unwatchable("there are too few inotify watches; raise fs.inotify.max_user_watches") from error
            # What cannot be entered cannot be stored either, and its parent tells when that changes.
            if error.errno in (errno.ENOENT, errno.ENOTDIR) or not os.access(name, os.X_OK):
                return []
            raise Unwatchable(f"{folder or 'the root'} cannot be watched ({error.strerror})") from error

    def _refuse_foreign_mounts(self, folders: Iterable[str]) -> None:
        self._mounts.seek(0)
        rows = [line.partition(b" - ") for line in self._mounts.readall().splitlines()]
        kinds = {_unescaped(left.split()[4]): right.split()[0].decode() for left, _, right in rows}
        above = max(
            (it for it in kinds if (self._root + b"/").startswith(it.rstrip(b"/") + b"/")), key=len, default=b""
        )
        for place in (above, *(kinds.keys() & map(self._name, folders))):
            if (kind := kinds.get(place, "unknown")) not in _LOCAL:
                raise Unwatchable(f"a file system of type {kind} does not report every write")

    def _name(self, folder: str) -> bytes:
        return self._root + b"/" + encode(folder) if folder else self._root


def _unescaped(place: bytes) -> bytes:
    first, *rest = place.split(b"\\")
    return first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in rest)

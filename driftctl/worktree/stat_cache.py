"""What the project's folder looked like when a step was last known to match it, and what has changed since.

It is a cache. A file whose stamp is as it was need not be looked at, and with no census every file is.
"""

import marshal
import os
import zlib
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice
from operator import attrgetter, ne
from pathlib import Path

from driftctl.system.atomic_write import write_atomic
from driftctl.system.file_stamps import STAMP_FIELDS
from driftctl.system.paths import decode, encode
from driftctl.worktree.git.ls_files import Listing

FILE_NAME = "scan.cache"
ABSENT = -1
"""The stamp of what cannot be reached. No hash is -1."""
_LAYOUT = 1
_FOLDER_FACTS = attrgetter("st_mode", "st_uid")


def folder_stamp(status: os.stat_result) -> int:
    return hash(_FOLDER_FACTS(status))


@dataclass
class StatCache:
    key: str
    """Stands for the settings that decide what is stored."""
    listing: Listing
    step: int = 0
    commit: str = ""
    files: dict[bytes, int] = field(default_factory=dict)
    """A stamp for each path that is listed, stored or skipped."""
    folders: dict[bytes, int] = field(default_factory=dict)
    unsettled: set[str] = field(default_factory=set)
    """To be looked at next time, whatever their stamps say."""
    linked: set[str] = field(default_factory=set)
    """Files with other names, which may be outside the project."""

    def changed(self, root: Path) -> set[str]:
        return _differing(root, self.files, STAMP_FIELDS) | self.below(_differing(root, self.folders, _FOLDER_FACTS))

    def changed_among(self, root: Path, names: Iterable[bytes]) -> set[str]:
        return _differing(root, {name: self.files[name] for name in names if name in self.files}, STAMP_FIELDS)

    def below(self, folders: Collection[str]) -> set[str]:
        if not folders:
            return set()
        starts = tuple(encode(f"{folder}/") for folder in folders)
        return {decode(name) for name in self.files if name.startswith(starts)}

    def save(self, store: Path) -> None:
        """A failure costs only time."""
        listing = self.listing
        names = b"\0".join(self.files)
        stamped = set(decode(names).split("\0")) if self.files else set()
        body = marshal.dumps(
            (
                (_LAYOUT, self.key, self.step, self.commit, self.folders, self.unsettled, self.linked),
                (names, array("q", self.files.values()).tobytes(), stamped ^ listing.paths),
                (listing.sparse, listing.asked, listing.inner, listing.environments, listing.digest),
            )
        )
        with suppress(OSError):
            content = body + zlib.crc32(body).to_bytes(4)
            write_atomic(store / FILE_NAME, content, durable=False, temporary_name=f"{FILE_NAME}.new")


def load(store: Path) -> StatCache | None:
    try:
        raw = memoryview((store / FILE_NAME).read_bytes())
        if zlib.crc32(raw[:-4]) != int.from_bytes(raw[-4:]):
            return None
        (layout, key, step, commit, folders, unsettled, linked), (names, stamps, odd), rest = marshal.loads(raw[:-4])
    except (OSError, ValueError, EOFError, TypeError):
        return None
    if layout != _LAYOUT:
        return None
    paths = set(decode(names).split("\0")) if names else set()
    paths ^= odd
    files = dict(zip(names.split(b"\0"), array("q", stamps), strict=False))
    return StatCache(key, Listing(paths, *rest), step, commit, files, folders, unsettled, linked)


def _differing(root: Path, stamps: Mapping[bytes, int], facts: Callable[[os.stat_result], object]) -> set[str]:
    """This is most of a cold step in a large project, so the loop runs in C."""
    found: list[int] = []
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        statuses = map(partial(os.lstat, dir_fd=descriptor), stamps)
        while len(found) < len(stamps):
            try:
                found.extend(map(hash, map(facts, islice(statuses, 4096))))
            except OSError:
                found.append(ABSENT)
    finally:
        os.close(descriptor)
    return set(map(decode, compress(stamps, map(ne, stamps.values(), found))))

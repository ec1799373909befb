"""The stamps of the project's files when they last matched a step.

A file with an unchanged stamp need not be scanned. Without the cache, every file is scanned.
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
"""The stamp of a path that cannot be reached. `hash` never returns -1."""
_VERSION = 2
_FOLDER_FIELDS = attrgetter("st_mode", "st_uid")


def folder_stamp(status: os.stat_result) -> int:
    return hash(_FOLDER_FIELDS(status))


@dataclass
class StatCache:
    key: str
    """Identifies the settings that decide what is stored."""
    listing: Listing
    step: int = 0
    commit: str = ""
    files: dict[bytes, int] = field(default_factory=dict)
    """A stamp for each path that is listed, stored or skipped."""
    folders: dict[bytes, int] = field(default_factory=dict)
    dirty: set[str] = field(default_factory=set)
    """Paths to scan next time, whatever their stamps are."""
    linked: set[str] = field(default_factory=set)
    """Files with other hard links, which may be outside the project."""

    def changed(self, root: Path) -> set[str]:
        return _changed(root, self.files, STAMP_FIELDS) | self.files_below(_changed(root, self.folders, _FOLDER_FIELDS))

    def changed_among(self, root: Path, names: Iterable[bytes]) -> set[str]:
        return _changed(root, {name: self.files[name] for name in names if name in self.files}, STAMP_FIELDS)

    def files_below(self, folders: Collection[str]) -> set[str]:
        if not folders:
            return set()
        prefixes = tuple(encode(f"{folder}/") for folder in folders)
        return {decode(name) for name in self.files if name.startswith(prefixes)}

    def save(self, store_dir: Path) -> None:
        """Write the cache. A failure is ignored, because it only makes the next scan slower."""
        listing = self.listing
        names = b"\0".join(self.files)
        header = (_VERSION, self.key, self.step, self.commit, self.folders, self.dirty, self.linked)
        files = (names, array("q", self.files.values()).tobytes(), _split_paths(names) ^ listing.paths)
        listing_fields = {name: value for name, value in vars(listing).items() if name != "paths"}
        listing_fields["untracked"] = list(listing.untracked)  # marshal sorts a set, which is slow for a large one.
        reasons = encode("\0".join(listing.refused.values()))
        body = len(reasons).to_bytes(4) + reasons + marshal.dumps((header, files, listing_fields))
        with suppress(OSError):
            content = body + zlib.crc32(body).to_bytes(4)
            write_atomic(store_dir / FILE_NAME, content, durable=False, temporary_name=f"{FILE_NAME}.new")


def refusal_reasons(store_dir: Path) -> list[str]:
    """Return the values of the listing's `refused`, which come first in the file so that the rest need not be read."""
    with suppress(OSError), open(store_dir / FILE_NAME, "rb") as file:
        if 0 < (size := int.from_bytes(file.read(4))) < os.fstat(file.fileno()).st_size:
            return decode(file.read(size)).split("\0")
    return []


def load(store_dir: Path) -> StatCache | None:
    try:
        raw = memoryview((store_dir / FILE_NAME).read_bytes())
        if zlib.crc32(raw[:-4]) != int.from_bytes(raw[-4:]):
            return None
        header, (names, stamps, path_difference), listing_fields = marshal.loads(raw[4 + int.from_bytes(raw[:4]) : -4])
        version, key, step, commit, folders, dirty, linked = header
    except (OSError, ValueError, EOFError, TypeError):
        return None
    if version != _VERSION:
        return None
    paths = _split_paths(names)
    paths ^= path_difference
    files = dict(zip(names.split(b"\0"), array("q", stamps), strict=False))
    listing_fields["untracked"] = set(listing_fields["untracked"])
    return StatCache(key, Listing(paths, **listing_fields), step, commit, files, folders, dirty, linked)


def _split_paths(names: bytes) -> set[str]:
    return set(decode(names).split("\0")) if names else set()


def _changed(root: Path, stamps: Mapping[bytes, int], fields: Callable[[os.stat_result], object]) -> set[str]:
    """Return the paths with a new stamp. This dominates a cold snapshot of a large project, so the loop runs in C."""
    current: list[int] = []
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        statuses = map(partial(os.lstat, dir_fd=descriptor), stamps)
        while len(current) < len(stamps):
            try:
                current.extend(map(hash, map(fields, islice(statuses, 4096))))
            except OSError:
                current.append(ABSENT)
    finally:
        os.close(descriptor)
    return set(map(decode, compress(stamps, map(ne, stamps.values(), current))))

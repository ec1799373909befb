"""The store directory: its location, file names, manifest and locks."""

import fcntl
import hashlib
import itertools
import json
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from driftctl import __version__
from driftctl.system.atomic_write import write_atomic
from driftctl.system.errors import Busy, DamagedManifest, DriftError
from driftctl.system.user_dirs import state_folder

FORMAT = 2
LOCK_POLL = 0.004
SHADOW, JOURNAL, INDEX, ANALYSIS = "shadow.git", "journal.db", "index.db", "analysis.db"
MANIFEST = "store.json"
MAINTENANCE_LOCK, ANALYSIS_LOCK, STORING_LOCK = "upkeep.lock", "analysis.lock", "storing.lock"
REWRITE_PENDING = "unswept"
"""A marker that exists from when history is rewritten until the old objects are deleted."""
ALERTS_ON = "alerts.on"
"""A marker that exists while alerts are on. Any work that is recorded with alerts off removes it."""
LOST = "lost"
GC_FAILED = "gc.failed"
PACKED_SIZE = "gc.size"
"""Holds the bytes that the objects took when they were last packed."""
ANY_KEY = "*-" + "[0-9a-f]" * 12
"""A glob pattern that matches every `project_key`."""
_LOCK = "lock"


class Manifest(NamedTuple):
    root: Path
    replay: bool = False
    folders: tuple[tuple[float | None, ...], ...] = ()
    """The `FolderId` of the root, after that of any folder that it replaced."""
    displaced: bool = False
    """Whether another store was attached to the project in this one's place."""

    def is_usual_for(self, root: Path) -> bool:
        return self.root == root and not self.displaced

    def is_for_inode(self, status: os.stat_result) -> bool:
        return bool(self.folders) and self.folders[-1][:2] == (status.st_dev, status.st_ino)


def stores_home() -> Path:
    return Path(state_folder()).resolve()


def check_cache_dir(root: Path) -> Path:
    """Return the cache directory of `check`. It is not a store, because `check` must not make a project tracked."""
    return stores_home() / "check" / project_key(root)


@lru_cache(maxsize=16)
def project_key(root: Path) -> str:
    slug = re.sub(r"[^\w.-]+", "_", root.name, flags=re.ASCII).strip(".")[:32]
    return f"{slug}-{hashlib.sha256(bytes(root)).hexdigest()[:12]}"


def default_store_dir(root: Path, *, replay: bool = False) -> Path:
    """Return the directory where a project's store is, or would be created."""
    key = project_key(root) + ("-replay" if replay else "")
    # A name is in use if its store was displaced, or belongs to an earlier project at this path that has moved.
    candidates = (stores_home() / (f"{key}-{n}" if n > 1 else key) for n in itertools.count(1))
    try:
        found = next(path for path in candidates if not (it := read_manifest(path)) or it.is_usual_for(root))
    except DamagedManifest as error:
        error.root = root
        raise
    return found.resolve() if found.is_symlink() else found


def read_manifest(store_dir: Path) -> Manifest | None:
    try:
        with open(f"{store_dir}/{MANIFEST}", "rb", buffering=0) as file:
            return _parse_manifest(store_dir, file.read())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DamagedManifest(
            store_dir, f"{store_dir / MANIFEST} is damaged. Run `driftctl store repair` in the project."
        ) from None


@lru_cache(maxsize=4)
def _parse_manifest(store_dir: Path, content: bytes) -> Manifest:
    data = json.loads(content)
    if data["format"] > FORMAT:
        raise DriftError(
            f"The store in {store_dir} has format {data['format']}, and driftctl {__version__} reads up to "
            f"format {FORMAT}. Upgrade driftctl."
        )
    folders = tuple(map(tuple, data.get("folders", ())))
    return Manifest(Path(data["root"]), data["replay"], folders, data.get("displaced", False))


def write_manifest(store_dir: Path, manifest: Manifest) -> None:
    data = {"format": FORMAT, **manifest._asdict(), "root": str(manifest.root)}
    write_atomic(store_dir / MANIFEST, json.dumps(data, indent=2).encode() + b"\n")


def upgrade_manifest(store_dir: Path) -> None:
    """Write the current format's number, so that older releases leave the store alone."""
    with suppress(DamagedManifest):
        if manifest := read_manifest(store_dir):
            write_manifest(store_dir, manifest)


def damaged_journal_path(store_dir: Path) -> Path:
    """Return the name under which to keep a journal that is being replaced."""
    return store_dir / f"journal.damaged-{int(time.time())}.db"


def damaged_journals(store_dir: Path) -> list[Path]:
    return sorted(store_dir.glob("journal.damaged-*.db"))


def is_store(store_dir: Path) -> bool:
    """Return whether this is a store, even a damaged one. A file called store.json is not enough by itself."""
    expected = (MANIFEST, _LOCK, SHADOW, JOURNAL)
    found = {name for name in expected if os.path.exists(store_dir / name)}
    return len(found) >= 3 or (found >= {MANIFEST, _LOCK} and _has_manifest(store_dir)) or found >= {_LOCK, SHADOW}


def _has_manifest(store_dir: Path) -> bool:
    try:
        return bool(read_manifest(store_dir))
    except DriftError:
        return False


def delete_check_cache(root: Path, timeout: float) -> None:
    import shutil  # Every agent hook loads this module, and shutil loads three compression libraries.

    if (cache_dir := check_cache_dir(root)).is_dir():
        with locked(cache_dir, timeout):
            shutil.rmtree(cache_dir, ignore_errors=True)  # NFS keeps the lock's file for as long as it is open.
        if cache_dir.exists():
            shutil.rmtree(cache_dir)


def create_store_dir(store_dir: Path) -> None:
    """Create the store directory, or verify that the existing one holds no unrelated files."""
    store_dir.parent.mkdir(parents=True, exist_ok=True)
    store_dir.mkdir(mode=0o700, exist_ok=True)
    names = set(os.listdir(store_dir)) - {".DS_Store"}
    has_store_files = MANIFEST in names or {_LOCK, SHADOW} <= names
    if not has_store_files and not all(name == _LOCK or name.startswith(MANIFEST) for name in names):
        raise DriftError(f"{store_dir} holds other files, and is not a store. Give --store a new or empty folder.")
    store_dir.chmod(0o700)


def remove_manifest(store_dir: Path) -> None:
    """Mark the project as not tracked. A later snapshot can reuse the directory."""
    (store_dir / MANIFEST).unlink(missing_ok=True)


def size_of(folder: Path | str, without: Collection[str] = ()) -> int:
    """Return the total size of the files below a folder, except for the paths in `without`."""
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in (it for it in entries if it.path not in without):
            with suppress(OSError):
                is_folder = entry.is_dir(follow_symlinks=False)
                total += size_of(entry.path, without) if is_folder else entry.stat(follow_symlinks=False).st_size
    return total


@contextmanager
def locked(store_dir: Path, timeout: float, name: str = _LOCK) -> Iterator[int]:
    """Hold an exclusive lock, and yield its descriptor. The kernel releases it when its holder dies."""
    deadline = time.monotonic() + timeout
    try:  # NFS gives an exclusive lock only on a file that is open for writing.
        descriptor = os.open(store_dir / name, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError:  # A store that cannot be written can still be verified.
        descriptor = os.open(store_dir / name, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    what = "held the store's lock" if name == _LOCK else "been packing, checking or repairing the store"
                    raise Busy(
                        f"Another driftctl has {what} for {timeout:g} s. Try again, or raise limits.lock_wait."
                    ) from None
                time.sleep(LOCK_POLL)
        yield descriptor
    finally:
        os.close(descriptor)

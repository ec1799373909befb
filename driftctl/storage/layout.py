"""The store's folder: where it is, whose it is, and its lock."""

import fcntl
import hashlib
import itertools
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from driftctl import __version__
from driftctl.system import atomic_write
from driftctl.system.errors import Busy, DamagedManifest, DriftError
from driftctl.system.user_dirs import state_folder

FORMAT = 1
LOCK_POLL = 0.004
SHADOW, JOURNAL, INDEX = "shadow.git", "journal.db", "index.db"
MANIFEST, UPKEEP_LOCK = "store.json", "upkeep.lock"
UNSWEPT = "unswept"
"""It is there from when history is rewritten until the old objects are deleted."""
ALERTS_ON = "alerts.on"
"""It is in the store for as long as all work on the project has been done with alerts on."""
LOST = "lost"
GC_FAILED = "gc.failed"
_LOCK = "lock"


class Manifest(NamedTuple):
    root: Path
    replay: bool = False


def stores_home() -> Path:
    return Path(state_folder()).resolve()


def check_cache_folder(root: Path) -> Path:
    """Apart from the stores, because `check` must not make a project look tracked."""
    return stores_home() / "check" / project_key(root)


def project_key(root: Path) -> str:
    slug = re.sub(r"[^\w.-]+", "_", root.name, flags=re.ASCII).strip(".")[:32]
    return f"{slug}-{hashlib.sha256(bytes(root)).hexdigest()[:12]}"


def default_folder(root: Path, *, replay: bool = False) -> Path:
    """Where the store of a project is, or would be."""
    key = project_key(root) + ("-replay" if replay else "")
    # The first choice is taken if the project that was here has moved, and its store was reattached.
    folders = (stores_home() / (f"{key}-{n}" if n > 1 else key) for n in itertools.count(1))
    try:
        return next(folder for folder in folders if not (found := read_manifest(folder)) or found.root == root)
    except DamagedManifest as damage:
        damage.root = root
        raise


def read_manifest(folder: Path) -> Manifest | None:
    try:
        facts = json.loads((folder / MANIFEST).read_bytes())
        if facts["format"] > FORMAT:
            raise DriftError(
                f"The store in {folder} has format {facts['format']}, and driftctl {__version__} reads up to "
                f"format {FORMAT}. Upgrade driftctl."
            )
        return Manifest(Path(facts["root"]), facts["replay"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DamagedManifest(
            folder, f"{folder / MANIFEST} is damaged. Run `driftctl store repair` in the project."
        ) from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    facts = {"format": FORMAT, "root": str(manifest.root), "replay": manifest.replay}
    atomic_write.write_atomic(folder / MANIFEST, json.dumps(facts, indent=2).encode() + b"\n")


def damaged_journal_path(folder: Path) -> Path:
    """Return the name under which to keep a journal that is being replaced."""
    return folder / f"journal.damaged-{int(time.time())}.db"


def damaged_journals(folder: Path) -> list[Path]:
    return sorted(folder.glob("journal.damaged-*.db"))


def is_store(folder: Path) -> bool:
    """Even a damaged one. Any folder may have a file called store.json, so that alone is not enough."""
    marks = (MANIFEST, _LOCK, SHADOW, JOURNAL)
    found = {name for name in marks if os.path.exists(folder / name)}
    return len(found) >= 3 or (found >= {MANIFEST, _LOCK} and _is_ours(folder)) or found >= {_LOCK, SHADOW}


def _is_ours(folder: Path) -> bool:
    try:
        return bool(read_manifest(folder))
    except DriftError:
        return False


def delete_check_cache(root: Path, timeout: float) -> None:
    if (folder := check_cache_folder(root)).is_dir():
        with locked(folder, timeout):
            shutil.rmtree(folder)


def claim(folder: Path) -> None:
    """Make the folder, or make sure that it holds nothing of anyone else's."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    names = set(os.listdir(folder))
    is_ours = MANIFEST in names or {_LOCK, SHADOW} <= names
    if not is_ours and not all(name == _LOCK or name.startswith(MANIFEST) for name in names):
        raise DriftError(f"{folder} holds other files, and is not a store. Give --store a new or empty folder.")
    folder.chmod(0o700)


def reattach(folder: Path, root: Path) -> None:
    """Give a store to a project that has moved, so that it is found there without --store."""
    write_manifest(folder, Manifest(root))
    usual = default_folder(root)
    if folder.parent == usual.parent and not os.path.lexists(usual):
        usual.symlink_to(folder.name)


def remove_manifest(folder: Path) -> None:
    """The store no longer marks a project. A later snapshot can claim it again."""
    (folder / MANIFEST).unlink(missing_ok=True)


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                total += os.lstat(os.path.join(parent, name)).st_size
            except FileNotFoundError:
                continue
    return total


@contextmanager
def locked(folder: Path, timeout: float, name: str = _LOCK) -> Iterator[None]:
    """The kernel frees the lock when its holder dies, so it can never be stale."""
    deadline = time.monotonic() + timeout
    descriptor = os.open(folder / name, os.O_RDONLY | os.O_CREAT, 0o600)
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
        yield
    finally:
        os.close(descriptor)

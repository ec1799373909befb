"""The store's folder: where it is, whose it is, and its lock."""

import fcntl
import hashlib
import itertools
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from driftctl import __version__
from driftctl.model.errors import DriftError
from driftctl.model.folders import state_folder
from driftctl.snapshots import durable

FORMAT = 1
LOCK_POLL = 0.004
SHADOW, JOURNAL, INDEX = "shadow.git", "journal.db", "index.db"
_MANIFEST = "store.json"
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
    return next(folder for folder in folders if not (found := read_manifest(folder)) or found.root == root)


def read_manifest(folder: Path) -> Manifest | None:
    try:
        facts = json.loads((folder / _MANIFEST).read_bytes())
        if facts["format"] > FORMAT:
            raise DriftError(
                f"The store in {folder} has format {facts['format']}, and driftctl {__version__} reads up to "
                f"format {FORMAT}. Upgrade driftctl."
            )
        return Manifest(Path(facts["root"]), facts["replay"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise DriftError(
            f"{folder / _MANIFEST} is damaged. Remove that one file, and run `driftctl snapshot` in the project."
        ) from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    facts = {"format": FORMAT, "root": str(manifest.root), "replay": manifest.replay}
    durable.replace_file(folder / _MANIFEST, json.dumps(facts, indent=2).encode() + b"\n")


def claim(folder: Path) -> None:
    """Make the folder, or make sure that it holds nothing of anyone else's."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    names = set(os.listdir(folder))
    is_ours = _MANIFEST in names or {_LOCK, SHADOW} <= names
    if not is_ours and not all(name == _LOCK or name.startswith(_MANIFEST) for name in names):
        raise DriftError(f"{folder} holds other files, and is not a store. Give --store a new or empty folder.")
    folder.chmod(0o700)


def reattach(folder: Path, root: Path) -> None:
    """Give a store to a project that has moved, so that it is found there without --store."""
    write_manifest(folder, Manifest(root))
    usual = default_folder(root)
    if folder.parent == usual.parent and not os.path.lexists(usual):
        usual.symlink_to(folder.name)


def disown(folder: Path) -> None:
    """The store no longer marks a project. A later snapshot can claim it again."""
    (folder / _MANIFEST).unlink(missing_ok=True)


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
def locked(folder: Path, patience: float) -> Iterator[None]:
    """The kernel frees the lock when its holder dies, so it can never be stale."""
    deadline = time.monotonic() + patience
    descriptor = os.open(folder / _LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise DriftError(
                        f"Another driftctl has held the store's lock for {patience:g} s. "
                        "Try again, or raise limits.lock_wait."
                    ) from None
                time.sleep(LOCK_POLL)
        yield
    finally:
        os.close(descriptor)

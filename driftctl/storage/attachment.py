"""Which project a store belongs to, and following a project that has moved."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from driftctl.storage import layout
from driftctl.storage.layout import Manifest
from driftctl.system.errors import DriftError
from driftctl.system.folder_identity import folder_id


def live_stores() -> Iterator[tuple[Path, Manifest]]:
    """Yield each store in the usual place that a project records to, once under each of its names."""
    with suppress(OSError):
        for store_dir in sorted(layout.stores_home().iterdir()):
            with suppress(OSError, DriftError):
                if (manifest := layout.read_manifest(store_dir)) and not manifest.replay and not manifest.displaced:
                    yield store_dir, manifest


def follow_move(folders: Sequence[Path]) -> Path | None:
    """Reattach the first of the folders that is certainly a project that has moved, and return it."""
    stores = list(live_stores())
    for folder in folders:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            found = {path.resolve(): it for path, it in stores if _belongs_to(path, it, folder)}
            if len(found) == 1 and not (layout.default_store_dir(folder) / layout.SHADOW).exists():
                attach(found.popitem()[0], folder)
                return folder
    return None


def _belongs_to(store_dir: Path, manifest: Manifest, folder: Path) -> bool:
    if manifest.root == folder:  # Its usual name has become free, because the store that had it was removed.
        return bool(re.fullmatch(rf"{re.escape(layout.project_key(folder))}(-\d+)?", store_dir.name))
    if not manifest.is_for_inode(os.stat(folder)):
        return False
    # A folder at the old path may be a copy that is meant to go on with the history.
    has_left = not os.path.lexists(manifest.root) or Path(os.path.realpath(manifest.root)) == folder
    identity = folder_id(folder)
    return has_left and identity.born is not None and identity == manifest.folders[-1]


def attach(store_dir: Path, root: Path) -> list[Path]:
    """Make the store the project's, and return the stores that it displaces.

    Those stay where they are, because other processes may have them open. A store outside the usual place is always
    named with --store, so it displaces none.
    """
    store_dir, displaced = store_dir.resolve(), []
    if store_dir.parent == layout.stores_home():
        while (usual := layout.default_store_dir(root)) != store_dir and usual.is_dir():
            layout.write_manifest(usual, Manifest(root, displaced=True))
            displaced.append(usual)
        if usual != store_dir:
            with suppress(FileExistsError):  # Another process has done the same.
                usual.symlink_to(store_dir.name)
    layout.write_manifest(store_dir, Manifest(root, folders=(folder_id(root),)))
    return displaced

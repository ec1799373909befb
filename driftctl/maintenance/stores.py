"""Listing the stores on this machine, and deleting one."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from driftctl.model.steps import Step
from driftctl.storage import layout
from driftctl.storage.location import Location, locate
from driftctl.storage.shadow.raw_objects import Objects, read_branch
from driftctl.system.errors import DamagedManifest, DriftError


@dataclass(frozen=True)
class StoreInfo:
    store_dir: Path
    root: Path | None = None
    root_exists: bool | None = None
    replay: bool = False
    last: Step | None = None
    problem: str | None = None
    displaced: bool = False

    @cached_property
    def size(self) -> int:
        return layout.size_of(self.store_dir)

    @property
    def location(self) -> Location | None:
        """Return the location, if a daemon could be serving this store."""
        return Location(self.root, self.store_dir, store_named=True) if self.root and not self.replay else None


def all_stores() -> list[StoreInfo]:
    """Return the stores in the default directory. A link there is only another name for one of them."""
    home = layout.stores_home()
    store_dirs = [it for it in home.iterdir() if not it.is_symlink()] if home.is_dir() else []
    listed = [read_store_info(it) for it in store_dirs if layout.is_store(it)]
    return sorted(listed, key=lambda it: (it.root is None, str(it.root), it.store_dir))


def read_store_info(store_dir: Path) -> StoreInfo:
    try:
        manifest = layout.read_manifest(store_dir)
    except DamagedManifest:
        return StoreInfo(store_dir, problem=f"{layout.MANIFEST} is damaged")
    except DriftError:
        return StoreInfo(store_dir, problem="made by a newer driftctl")
    except OSError as error:
        return StoreInfo(store_dir, problem=error.strerror)
    if not manifest:
        return StoreInfo(store_dir, problem=f"{layout.MANIFEST} is missing")
    tip = read_branch(store_dir / layout.SHADOW)
    commit = Objects(store_dir / layout.SHADOW).commit(tip) if tip else None
    problem = "the last step is damaged" if tip and not commit else None
    last = commit.step if commit else None
    root = manifest.root
    return StoreInfo(store_dir, root, os.path.isdir(root), manifest.replay, last, problem, manifest.displaced)


def locate_even_if_damaged(repo: Path | None, named: Path | None) -> Location:
    try:
        return locate(repo, named)
    except DamagedManifest as error:
        root = error.root or (repo.resolve() if repo else None)
        if not root:
            raise DriftError(f"{error.folder / layout.MANIFEST} is damaged. Name its project with --repo.") from None
        return Location(root, error.folder.resolve(), store_named=named is not None)


def find_store_to_remove(repo: Path | None, named: Path | None) -> StoreInfo:
    """Find the store to remove, even if its project is gone or its manifest is damaged."""
    if named:
        store_dir = named.resolve()
    elif repo and not os.path.lexists(repo):
        store_dir = layout.default_store_dir(repo.resolve())
    else:
        store_dir = locate_even_if_damaged(repo, None).store
    if not layout.is_store(store_dir):
        what = f"{store_dir} is not a store" if named else "This project has no store"
        raise DriftError(f"{what}, so nothing was removed. `driftctl store list` shows the stores.")
    listed = read_store_info(store_dir.resolve())
    if listed.root and listed.root.is_relative_to(listed.store_dir):
        raise DriftError(f"{listed.store_dir} holds the project itself, so nothing was removed.")
    return listed


def remove(listed: StoreInfo, timeout: float) -> None:
    """Delete a store. It is renamed first, so that no process goes on with half of it."""
    store_dir = listed.store_dir
    renamed = store_dir.with_name(f"{store_dir.name}.removed")
    with layout.locked(store_dir, timeout, layout.MAINTENANCE_LOCK), layout.locked(store_dir, timeout):
        if layout.is_store(renamed):
            shutil.rmtree(renamed)
        store_dir.rename(renamed)
    shutil.rmtree(renamed)
    with suppress(FileNotFoundError):
        for link in layout.stores_home().iterdir():
            if link.is_symlink() and link.resolve() == store_dir:
                link.unlink()
    if listed.root and not listed.replay and not listed.displaced:
        layout.delete_check_cache(listed.root, timeout)

"""All the stores on this machine, and deleting one."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.model.steps import Step
from driftctl.storage import layout
from driftctl.storage.location import Location, locate
from driftctl.storage.shadow.raw_objects import Objects, read_branch
from driftctl.system.errors import DamagedManifest, DriftError

_DOOMED = ".removed"


@dataclass(frozen=True)
class Listed:
    folder: Path
    size: int
    root: Path | None = None
    root_exists: bool | None = None
    replay: bool = False
    last: Step | None = None
    problem: str | None = None

    @property
    def location(self) -> Location | None:
        """For a store that a daemon may be serving."""
        return Location(self.root, self.folder, store_named=True) if self.root and not self.replay else None


def all_stores() -> list[Listed]:
    """Those in the usual place. A link there is only another name for one of them."""
    home = layout.stores_home()
    folders = [it for it in home.iterdir() if not it.is_symlink()] if home.is_dir() else []
    listed = [describe(it) for it in folders if layout.is_store(it)]
    return sorted(listed, key=lambda it: (it.root is None, str(it.root), it.folder))


def describe(folder: Path) -> Listed:
    size = layout.size_of(folder)
    try:
        manifest = layout.read_manifest(folder)
    except DamagedManifest:
        return Listed(folder, size, problem=f"{layout.MANIFEST} is damaged")
    except DriftError:
        return Listed(folder, size, problem="made by a newer driftctl")
    except OSError as error:
        return Listed(folder, size, problem=error.strerror)
    if not manifest:
        return Listed(folder, size, problem=f"{layout.MANIFEST} is missing")
    tip = read_branch(folder / layout.SHADOW)
    commit = Objects(folder / layout.SHADOW).commit(tip) if tip else None
    problem = "the last step is damaged" if tip and not commit else None
    last = commit.step if commit else None
    return Listed(folder, size, manifest.root, os.path.isdir(manifest.root), manifest.replay, last, problem)


def locate_even_if_damaged(repo: Path | None, named: Path | None) -> Location:
    try:
        return locate(repo, named)
    except DamagedManifest as damage:
        root = damage.root or (repo.resolve() if repo else None)
        if not root:
            raise DriftError(f"{damage.folder / layout.MANIFEST} is damaged. Name its project with --repo.") from None
        return Location(root, damage.folder, store_named=named is not None)


def to_remove(repo: Path | None, named: Path | None) -> Listed:
    """Neither the project nor a manifest that can be read is needed."""
    if named:
        folder = named.resolve()
    elif repo and not os.path.lexists(repo):
        folder = layout.default_folder(repo.resolve())
    else:
        folder = locate_even_if_damaged(repo, None).store
    if not layout.is_store(folder):
        what = f"{folder} is not a store" if named else "This project has no store"
        raise DriftError(f"{what}, so nothing was removed. `driftctl store list` shows those that there are.")
    listed = describe(folder.resolve())
    if listed.root and listed.root.is_relative_to(listed.folder):
        raise DriftError(f"{listed.folder} holds the project itself, so nothing was removed.")
    return listed


def remove(listed: Listed, timeout: float) -> None:
    """It stops being a store in one step, so no process goes on with half of one."""
    folder = listed.folder
    doomed = folder.with_name(folder.name + _DOOMED)
    with layout.locked(folder, timeout, layout.UPKEEP_LOCK), layout.locked(folder, timeout):
        if layout.is_store(doomed):
            shutil.rmtree(doomed)
        folder.rename(doomed)
    shutil.rmtree(doomed)
    with suppress(FileNotFoundError):
        for link in layout.stores_home().iterdir():
            if link.is_symlink() and link.resolve() == folder:
                link.unlink()
    if listed.root and not listed.replay:
        layout.delete_check_cache(listed.root, timeout)

"""Listing the stores on this machine, and deleting them."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from driftctl.config.value_types import DAY
from driftctl.guard.brake.target import known_names, named_target
from driftctl.model.steps import Step
from driftctl.storage import deliveries, error_log, layout
from driftctl.storage.location import Location, locate
from driftctl.storage.shadow.raw_objects import Objects, read_branch
from driftctl.system.errors import DamagedManifest, DriftError

LONG_GONE_DAYS = 30
"""A project may be missing for a while because its disk is not mounted, and a removed worktree may still be wanted."""
_LEFTOVERS = (
    *(f"check/{layout.ANY_KEY}", f"faults/{layout.ANY_KEY}.*"),
    *("daemons/*-*.pid", "daemons/*-*.sock", "dashboards/[0-9]*.sock"),
)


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

    @cached_property
    def is_long_gone(self) -> bool:
        """Whether the project is missing, and nothing has been recorded for a long time."""
        if self.root_exists is not False:
            return False
        used = self.last.time if self.last else (self.store_dir / layout.MANIFEST).stat().st_mtime
        return time.time() - used > LONG_GONE_DAYS * DAY

    @property
    def location(self) -> Location | None:
        """Return the location, if a daemon could be serving this store."""
        return Location(self.root, self.store_dir, store_named=True) if self.root and not self.replay else None


def all_stores() -> list[StoreInfo]:
    listed = map(read_store_info, _store_dirs())
    return sorted(listed, key=lambda it: (it.root is None, str(it.root), it.store_dir))


def long_gone_stores() -> list[StoreInfo]:
    """Return the stores that are long gone. It reads no step of any other, so that `status` stays fast."""
    found = []
    for store_dir in _store_dirs():
        with suppress(DriftError, OSError):
            if (manifest := layout.read_manifest(store_dir)) and not os.path.isdir(manifest.root):
                found.append(read_store_info(store_dir))
    return [it for it in found if it.is_long_gone]


def _store_dirs() -> list[Path]:
    """Return the stores in the default directory. A link there is only another name for one of them."""
    home = layout.stores_home()
    return [it for it in sorted(home.iterdir()) if not it.is_symlink() and layout.is_store(it)] if home.is_dir() else []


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
    refuse_if_project_inside(listed)
    return listed


def refuse_if_project_inside(listed: StoreInfo) -> None:
    if listed.root and listed.root.is_relative_to(listed.store_dir):
        raise DriftError(f"{listed.store_dir} holds the project itself, so nothing was removed.")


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
        error_log.clear_errors(listed.root)


def remove_leftovers() -> None:
    """Delete the named brakes, caches and logs. DRIFTCTL_HOME may hold other files, so only known names go."""
    home = layout.stores_home()
    brakes = [named_target(name).store_dir for name in known_names()]
    for path in (*brakes, *(it for pattern in _LEFTOVERS for it in home.glob(pattern))):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    deliveries.forget()
    for folder in (*(home / it for it in ("brakes", "check", "daemons", "dashboards", "faults")), home):
        with suppress(OSError):  # It holds something else.
            folder.rmdir()

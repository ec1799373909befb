"""Finding a command's project and store, and resolving its PATH arguments."""

import os
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from driftctl.storage import layout
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode


class OpenMode(Enum):
    READ = auto()
    WRITE = auto()
    """For commands that record steps. A replay store refuses this mode."""
    CREATE = auto()
    """Like WRITE, and it creates the store if there is none."""


class Location(NamedTuple):
    root: Path
    store: Path
    store_named: bool
    both_named: bool = False
    """Whether --repo and --store were both given, which asks for the store to be attached to the project."""

    @property
    def store_option(self) -> tuple[str, ...]:
        """Return the option that a printed command needs to find this store."""
        return ("--store", str(self.store)) if self.store_named else ()

    @property
    def repo_option(self) -> tuple[str, ...]:
        """Return the option that a printed command needs if the current directory is outside this project."""
        if self.store_named or _nearest_project(_cwd()) == self.root:
            return ()
        return "--repo", str(self.root)

    @property
    def explicit_options(self) -> tuple[str, ...]:
        """Return the options with which another driftctl process finds this project from any directory."""
        return "--repo", str(self.root), "--store", str(self.store)

    @property
    def has_store(self) -> bool:
        manifest = layout.read_manifest(self.store)
        is_ours = manifest is not None and (self.store_named or manifest.is_usual_for(self.root))
        return is_ours and (self.store / layout.SHADOW).is_dir()

    def path(self, argument: str) -> str:
        """Convert a PATH argument to a path relative to the root. The root itself is the empty string."""
        cwd = _cwd()
        if argument.startswith(":/"):
            target = self.root / argument[2:].lstrip("/")
        else:
            target = (cwd if cwd.is_relative_to(self.root) else self.root) / argument
        target = Path(os.path.normpath(target))
        # An absolute path may reach the root by way of a link. Links below the root are never followed.
        root_alias = next((it for it in reversed((target, *target.parents)) if it.resolve() == self.root), None)
        if not argument or not root_alias:
            raise DriftError(f"{argument or 'An empty path'} is not in the project, which is {self.root}.")
        return "" if target == root_alias else decode(bytes(target.relative_to(root_alias)))


def locate(repo: Path | None = None, named_store: Path | None = None, start: Path | None = None) -> Location:
    """Find the project and its store from --repo and --store, or else from `start` or the current directory."""
    store_dir = named_store.resolve() if named_store else None
    manifest = layout.read_manifest(store_dir) if store_dir else None
    if repo and not repo.is_dir():
        raise DriftError(f"{repo} is not a folder. Check --repo.")
    named_root = repo.resolve() if repo else manifest.root if manifest else None
    root = named_root or _nearest_project(start.resolve() if start else _cwd())
    if store_dir:
        return Location(root, store_dir, store_named=True, both_named=repo is not None)
    if not os.path.exists(f"{(store_dir := layout.default_store_dir(root))}/{layout.MANIFEST}"):
        from driftctl.storage.attachment import follow_move

        is_root_known = named_root or os.path.lexists(root / ".git")
        root = follow_move([root] if is_root_known else [root, *root.parents]) or root
        store_dir = layout.default_store_dir(root)
    return Location(root, store_dir, store_named=False)


def refuse_wide_root(root: Path) -> None:
    if is_too_wide(root):
        what = "the root of the file system" if root == root.parent else "your home folder, or holds it"
        raise DriftError(
            f"{root} is {what}, which is too much to track.\nRun driftctl in a project, or name one with --repo."
        )


def is_too_wide(folder: Path) -> bool:
    return folder == folder.parent or Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(folder)


def _nearest_project(start: Path) -> Path:
    for folder in (start, *start.parents):
        if is_too_wide(folder):  # A dotfiles repository at ~ must not become the project of everything below it.
            break
        if os.path.lexists(folder / ".git") or layout.read_manifest(layout.default_store_dir(folder)):
            return folder
    return start


def _cwd() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise DriftError("The current folder no longer exists. Change to one that does.") from None

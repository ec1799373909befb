"""Which project and store a command means, and which file a PATH means."""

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
    """For work that records steps, which a replay store refuses."""
    CREATE = auto()
    """Like WRITE, and it creates the store if there is none."""


class Location(NamedTuple):
    root: Path
    store: Path
    store_named: bool

    @property
    def store_option(self) -> tuple[str, ...]:
        """What a printed command needs in order to find this store."""
        return ("--store", str(self.store)) if self.store_named else ()

    @property
    def repo_option(self) -> tuple[str, ...]:
        """What a printed command needs so as not to act on another project, the one around the current folder."""
        if self.store_named or _nearest_project(_current_folder()) == self.root:
            return ()
        return "--repo", str(self.root)

    @property
    def explicit_options(self) -> tuple[str, ...]:
        """The options with which another driftctl process finds this project from any directory."""
        return "--repo", str(self.root), "--store", str(self.store)

    @property
    def has_store(self) -> bool:
        return bool(layout.read_manifest(self.store)) and (self.store / layout.SHADOW).is_dir()

    def path(self, argument: str) -> str:
        """From the root. The empty string is the root itself."""
        here = _current_folder()
        if argument.startswith(":/"):
            place = self.root / argument[2:].lstrip("/")
        else:
            place = (here if here.is_relative_to(self.root) else self.root) / argument
        place = Path(os.path.normpath(place))
        # An absolute path may reach the root by way of a link. Links below the root are never followed.
        entrance = next((it for it in reversed((place, *place.parents)) if it.resolve() == self.root), None)
        if not argument or not entrance:
            raise DriftError(f"{argument or 'An empty path'} is not in the project, which is {self.root}.")
        return "" if place == entrance else decode(bytes(place.relative_to(entrance)))


def locate(repo: Path | None = None, named_store: Path | None = None, start: Path | None = None) -> Location:
    """`start` stands in for the current folder."""
    folder = named_store.resolve() if named_store else None
    manifest = layout.read_manifest(folder) if folder else None
    if repo and not repo.is_dir():
        raise DriftError(f"{repo} is not a folder. Check --repo.")
    named = repo.resolve() if repo else manifest.root if manifest else None
    root = named or _nearest_project(start.resolve() if start else _current_folder())
    return Location(root, folder or layout.default_folder(root), store_named=folder is not None)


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
        if is_too_wide(folder):  # A repository of dotfiles in the home folder does not own every folder below.
            break
        if os.path.lexists(folder / ".git") or layout.read_manifest(layout.default_folder(folder)):
            return folder
    return start


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise DriftError("The current folder no longer exists. Change to one that does.") from None

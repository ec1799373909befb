"""The files outside the project's own that decide what git lists and where it stands: its index, refs and settings."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from driftctl.config.files import IGNORE_FILE
from driftctl.system import git
from driftctl.system.file_stamps import file_stamp, stat_or_none
from driftctl.worktree.git.ls_files import Listing, on_disk
from driftctl.worktree.scanner import is_settled
from driftctl.worktree.stat_cache import ABSENT

_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_IN_A_REPOSITORY = (
    *("HEAD", "index", "logs/HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD", "refs/stash", "logs/refs/stash"),
    *("packed-refs", "reftable/tables.list", "config", "config.worktree", "info/exclude", "info/sparse-checkout"),
)


class GitStateStamps:
    """Their stamps at one moment."""

    def __init__(self, root: Path, shadow: Path, listing: Listing, git_folders: Iterable[str]) -> None:
        """`git_folders` hold a `.git`, which may be yet to become a repository."""
        self._variables = [os.environ.get(name) for name in _VARIABLES]
        holders = [*root.parents, *(on_disk(root, folder) for folder in {"", *git_folders})]
        self._folders = [str(root), *(f"{it}/.git{part}" for it in holders for part in ("", "/objects", "/refs"))]
        files = {root / IGNORE_FILE, *(it / ".git/HEAD" for it in holders), *_usual_settings()}
        for folder, is_repository in listing.asked.items():
            files.update(_files_of(on_disk(root, folder), () if is_repository else ("--git-dir", str(shadow))))
        if any(os.path.lexists(it / ".git") for it in root.parents):
            files.update(it / name for it in root.parents for name in (".gitignore", ".git/info/exclude"))
        self._files = sorted(map(str, files))
        self._stamps = self._read()

    def have_moved(self) -> bool:
        """Also if one was too new for its stamp to be trusted."""
        return (
            self._stamps is None
            or self._stamps != self._read()
            or self._variables != [os.environ.get(name) for name in _VARIABLES]
        )

    def _read(self) -> list[int] | None:
        now = time.time_ns()
        files = [stat_or_none(name) for name in self._files]
        if not all(is_settled(status, now) for status in files if status):
            return None
        folders = map(stat_or_none, self._folders)
        return [*(file_stamp(it) if it else ABSENT for it in files), *(it.st_ino if it else ABSENT for it in folders)]


def _usual_settings() -> list[Path]:
    """git names only the files that exist, and these count as soon as they do."""
    home = Path(os.path.expanduser("~"))
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git")
    named = (os.environ.get(name) for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"))
    usual = [home / ".gitconfig", folder / "config", folder / "ignore", Path("/etc/gitconfig")]
    return [*usual, *(Path(it) for it in named if it)]


def _files_of(folder: Path, borrowed: tuple[str, ...]) -> Iterator[Path]:
    rows = git.fields(git.ask(folder, *borrowed, "config", "--list", "--show-origin", "-z"))
    for origin, entry in zip(rows[::2], rows[1::2], strict=False):
        key, _, value = entry.partition("\n")
        file = on_disk(folder, origin.removeprefix("file:"))
        if origin.startswith("file:"):
            yield file
        if key == "core.excludesfile":
            yield on_disk(folder, os.path.expanduser(value))
        elif key.startswith("include") and key.endswith(".path"):
            yield on_disk(file.parent, os.path.expanduser(value))
    if not borrowed:
        names = (*_IN_A_REPOSITORY, git.ask(folder, "symbolic-ref", "-q", "HEAD") or "HEAD")
        places = git.ask(folder, "rev-parse", *(word for name in names for word in ("--git-path", name))) or ""
        yield from (on_disk(folder, place) for place in places.split("\n"))

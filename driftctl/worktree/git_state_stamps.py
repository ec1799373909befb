"""Noticing changes to git's index, refs and configuration, which decide what it lists and where HEAD is."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from driftctl.config.files import IGNORE_FILE
from driftctl.system import git
from driftctl.system.file_stamps import file_stamp, stat_or_none
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.git.ls_files import Listing
from driftctl.worktree.scanner import is_stamp_reliable

_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "SUDO_UID", "GIT_CONFIG_")
_GIT_DIR_FILES = (
    *("HEAD", "index", "logs/HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD", "refs/stash", "logs/refs/stash"),
    *("packed-refs", "reftable/tables.list", "config", "config.worktree", "info/exclude", "info/sparse-checkout"),
)


class GitStateStamps:
    def __init__(self, root: Path, shadow: Path, listing: Listing, git_folders: Iterable[str]) -> None:
        """Take the stamps now. `git_folders` contain a `.git`, which may not be a valid repository yet."""
        candidates = [*root.parents, *(on_disk(root, folder) for folder in {"", *git_folders, *listing.worktrees})]
        self._folders = [str(root), *(f"{it}/.git{part}" for it in candidates for part in ("", "/objects", "/refs"))]
        files = {root / IGNORE_FILE, *(it / ".git/HEAD" for it in candidates), *_default_config_files()}
        for folder, is_repository in listing.git_roots.items():
            files.update(_state_files(on_disk(root, folder), () if is_repository else ("--git-dir", str(shadow))))
        if any(os.path.lexists(it / ".git") for it in root.parents):
            files.update(it / name for it in root.parents for name in (".gitignore", ".git/info/exclude"))
        self._files = sorted(map(str, files))
        self._stamps = self._read()

    def have_changed(self) -> bool:
        """Return whether anything changed, or a file was too new for its stamp to be trusted."""
        return self._stamps is None or self._stamps != self._read()

    def _read(self) -> tuple[object, ...] | None:
        now = time.time_ns()
        files = [stat_or_none(name) for name in self._files]
        if not all(is_stamp_reliable(status, now) for status in files if status):
            return None
        stamps = [it and file_stamp(it) for it in files]
        inodes = [it and it.st_ino for it in map(stat_or_none, self._folders)]
        return stamps, inodes, {name: os.environ[name] for name in os.environ if name.startswith(_VARIABLES)}


def _default_config_files() -> list[Path]:
    """Return the standard configuration files. git lists only those that exist, but creating one is a change too."""
    home = Path(os.path.expanduser("~"))
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git")
    named = (os.environ.get(name) for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"))
    defaults = [home / ".gitconfig", folder / "config", folder / "ignore", Path("/etc/gitconfig")]
    return [*defaults, *(Path(it) for it in named if it)]


def _state_files(folder: Path, shadow_options: tuple[str, ...]) -> Iterator[Path]:
    rows = git.split_nul(git.output_or_none(folder, *shadow_options, "config", "--list", "--show-origin", "-z"))
    for origin, entry in zip(rows[::2], rows[1::2], strict=False):
        key, _, value = entry.partition("\n")
        file = on_disk(folder, origin.removeprefix("file:"))
        if origin.startswith("file:"):
            yield file
        if key == "core.excludesfile":
            yield on_disk(folder, os.path.expanduser(value))
        elif key.startswith("include") and key.endswith(".path"):
            yield on_disk(file.parent, os.path.expanduser(value))
    if not shadow_options:
        names = (*_GIT_DIR_FILES, git.output_or_none(folder, "symbolic-ref", "-q", "HEAD") or "HEAD")
        paths = (
            git.output_or_none(folder, "rev-parse", *(word for name in names for word in ("--git-path", name))) or ""
        )
        yield from (on_disk(folder, path) for path in paths.split("\n"))

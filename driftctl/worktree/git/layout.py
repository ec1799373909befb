"""Finding a folder's repository and its linked worktrees by reading `.git`, which also works when a link is stale."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from driftctl.system.paths import decode, encode


def on_disk(root: Path, path: str) -> Path:
    return root / os.fsdecode(encode(path))


def read_or_empty(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError:
        return b""


def work_tree_of(folder: Path) -> Path | None:
    """Return the nearest folder with a `.git`, even a damaged one. Like git, stay on one file system."""
    found = next((it for it in (folder, *folder.parents) if _is_dot_git(f"{it}/.git")), None)
    return found if found and os.stat(found).st_dev == os.stat(folder).st_dev else None


def git_dir_of(work_tree: Path) -> Path:
    return _follow(work_tree / ".git", b"gitdir: ") or work_tree / ".git"


def common_dir_of(work_tree: Path) -> Path:
    """Return the git directory that all of a repository's worktrees share."""
    git_dir = git_dir_of(work_tree)
    return _follow(git_dir / "commondir") or Path(os.path.realpath(git_dir))


def linked_worktrees(root: Path, candidates: Iterable[str]) -> set[str]:
    """Return the linked worktrees of the root's repository inside it: the registered ones, and any of `candidates`."""
    if not (work_tree := work_tree_of(root)):
        return set()
    common, base = common_dir_of(work_tree), bytes(root) + b"/"
    folders = {*candidates, *_registered(common)} - {""}
    linked = (it for it in folders if os.path.isfile(base + encode(it) + b"/.git"))
    return {it for it in linked if _belongs_to(common, git_dir_of(on_disk(root, it)))}


def _is_dot_git(path: str) -> bool:
    """Some sandboxes create an empty `.git` folder, which git passes over."""
    if os.path.isdir(path) and os.access(path, os.X_OK):
        return any(os.path.lexists(f"{path}/{name}") for name in ("HEAD", "config"))
    return os.path.lexists(path)


def _follow(file: Path, prefix: bytes = b"") -> Path | None:
    """Return the path that a file names, which may be relative to it."""
    name = read_or_empty(file).removeprefix(prefix).rstrip(b"\r\n")
    return Path(os.path.realpath(file.parent / os.fsdecode(name))) if name and b"\0" not in name else None


def _registered(common: Path) -> Iterator[str]:
    """Yield every tail of each registered worktree's path, since the project may have moved."""
    for name in os.listdir(folder) if os.access(folder := common / "worktrees", os.R_OK) else ():
        if link := _follow(folder / name / "gitdir"):
            parts = decode(bytes(link.parent)).split("/")
            yield from ("/".join(parts[start:]) for start in range(1, len(parts)))


def _belongs_to(common: Path, git_dir: Path) -> bool:
    repository = git_dir.parent.parent
    if git_dir.parent.name != "worktrees" or os.path.lexists(git_dir / "objects"):  # A submodule may have that path.
        return False
    if repository == common or not os.path.exists(repository):
        return True
    # In a copy of the project, the link still leads to the original, and both have the same record of the worktree.
    record = read_or_empty(common / "worktrees" / git_dir.name / "gitdir")
    return bool(record) and record == read_or_empty(git_dir / "gitdir")

"""Finding the paths under a git-crypt filter, which are in the clear on disk."""

import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from driftctl.system import git
from driftctl.system.paths import encode, folder_of, folders_above
from driftctl.worktree.git.layout import common_dir_of, on_disk, read_or_empty, work_tree_of

ATTRIBUTES_FILE = ".gitattributes"
_FILTER = "git-crypt"


def filter_rules(root: Path, paths: Collection[str] = ()) -> list[bytes]:
    """Return the lines that name the filter in the attributes above the paths, and in the repository's settings."""
    parents = set(map(folder_of, paths))
    folders = [root, *(on_disk(root, it) for it in parents.union(*map(folders_above, parents)) if it)]
    files = []
    if work_tree := work_tree_of(root):
        folders += (it for it in root.parents if it.is_relative_to(work_tree))
        common = common_dir_of(work_tree)
        files = [common / "config", common / "info/attributes"]
    text = b"\n".join(map(read_or_empty, (*files, *(it / ATTRIBUTES_FILE for it in folders))))
    return [line for line in text.splitlines() if encode(_FILTER) in line]


def encrypted_paths(root: Path, paths: Collection[str], *git_options: str) -> set[str]:
    """Return the paths that are under the filter now. git is asked only if a rule names it."""
    return _filtered(root, paths, *git_options, "check-attr") if paths and filter_rules(root, paths) else set()


def encrypted_at(root: Path, commit: str, paths: Collection[str]) -> set[str]:
    """Return the paths that were under the filter at a commit. Before git 2.40, that takes an index of the commit."""
    settings = ("core.splitIndex=false", "core.sparseCheckout=false", f"core.hooksPath={os.devnull}")
    options = [word for setting in settings for word in ("-c", setting)]
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run(root, *options, "read-tree", "--no-recurse-submodules", commit, env=env)
        return _filtered(root, paths, *options, "check-attr", "--cached", env=env)


def _filtered(root: Path, paths: Collection[str], *command: str, env: Mapping[str, str] | None = None) -> set[str]:
    stdin = b"".join(encode(f"{path}\0") for path in paths)
    fields = git.split_nul(git.run(root, *command, "-z", "--stdin", "filter", stdin=stdin, env=env))
    return {path for path, value in zip(fields[::3], fields[2::3], strict=True) if value.startswith(_FILTER)}

"""What git is about to commit, and the commits before it. The repository is only read."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from driftctl.model.steps import Change
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.worktree.git.commits import Objects, entry_of

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff")


class MissingObject(DriftError):
    """The project's repository lacks a blob."""


class ProjectBlobs:
    """Blobs from the project's repository, and ones that exist only in a patch."""

    def __init__(self, root: Path) -> None:
        self._objects = Objects(root)
        self._patched: dict[str, bytes] = {}

    def add(self, content: bytes, like: str) -> str:
        """Names the content as git would. `like` is any id from the repository, for the kind of hash."""
        algorithm = hashlib.sha256 if len(like) > 40 else hashlib.sha1
        self._patched[blob := algorithm(b"blob %d\0%s" % (len(content), content)).hexdigest()] = content
        return blob

    def size(self, blob: str) -> int:
        """A blob that a partial clone lacks is too large to read."""
        size = len(self._patched[blob]) if blob in self._patched else self._objects.size(blob)
        return 1 << 62 if size is None else size

    def read(self, blob: str) -> bytes:
        content = self._patched[blob] if blob in self._patched else self._objects.read(blob)
        if content is None:
            raise MissingObject(f"The repository lacks object {blob[:12]}. Fetch it, and try again.")
        return content

    def close(self) -> None:
        self._objects.close()


def recent_commits(root: Path, count: int) -> list[tuple[str, list[Change]]]:
    """First parents, oldest first, each with its changes. None before the first commit."""
    options = ("--first-parent", "-m", f"-{count}", "--format=%H", "--no-show-signature", "--no-relative", *_RAW)
    commits: list[tuple[str, list[Change]]] = []
    parts = iter(git.fields(git.ask(root, "-c", "log.showRoot=false", "log", *options, "HEAD", "--")))
    for part in (it.lstrip("\n") for it in parts):
        if part.startswith(":"):
            commits[-1][1].extend(_change(part, next(parts)))
        else:
            commits.append((part, []))
    return commits[::-1]


def staged_changes(root: Path, against: str | None) -> list[Change]:
    """Inside a hook, `git commit -a` and `git commit FILE` name an index of their own."""
    index = os.environ.get("GIT_INDEX_FILE")
    env = {"GIT_INDEX_FILE": os.path.abspath(index if os.path.exists(index) else root / index)} if index else {}
    base = against or git.run(root, "hash-object", "-t", "tree", "--stdin").decode().strip()
    return _changes(git.run(root, "diff-index", "--cached", "--ita-invisible-in-index", *_RAW, base, "--", env=env))


def is_temporary() -> bool:
    """Whether git made the index just for this commit."""
    return os.environ.get("GIT_INDEX_FILE", "").endswith(".lock")


def changes_between(root: Path, old: str, new: str) -> list[Change]:
    return _changes(git.run(root, "diff-tree", "-r", *_RAW, old, new, "--"))


def merged_in(root: Path) -> Mapping[str, str | None]:
    """During a merge, the blob that the other side gives each path that it changed."""
    if not git.ask(root, "rev-parse", "-q", "--verify", "MERGE_HEAD"):
        return {}
    base = git.ask(root, "merge-base", "HEAD", "MERGE_HEAD") or "HEAD"
    return {change.path: change.after and change.after.blob for change in changes_between(root, base, "MERGE_HEAD")}


def _changes(output: bytes) -> list[Change]:
    parts = git.fields(output)
    return [change for facts, path in zip(parts[::2], parts[1::2], strict=True) for change in _change(facts, path)]


def _change(facts: str, path: str) -> Iterator[Change]:
    """Nothing for a submodule, or for a path whose conflict is not settled."""
    old_mode, new_mode, old, new, status = facts[1:].split()
    before, after = entry_of(old_mode, old), entry_of(new_mode, new)
    if status != "U" and before != after:
        yield Change(path, path, before, after)

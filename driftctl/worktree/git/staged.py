"""Reading the staged changes and the commits before them, without writing to the repository."""

import os
from collections.abc import Mapping
from pathlib import Path

from driftctl.model.steps import Change
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.worktree.git.commits import RAW_DIFF, SHA1_LENGTH, Objects, blob_id, parse_raw_diff


class ProjectBlobs:
    """Blobs from the project's repository, and ones that exist only in a patch."""

    def __init__(self, root: Path) -> None:
        self._objects = Objects(root)
        self._patched: dict[str, bytes] = {}

    def add(self, content: bytes, like: str) -> str:
        """Keep the content in memory under the id that git would give it. `like` is any id, to tell the hash type."""
        self._patched[blob := blob_id(content, "sha256" if len(like) > SHA1_LENGTH else "sha1")] = content
        return blob

    def size(self, blob: str) -> int:
        """Return the size. A blob that a partial clone lacks counts as too large to read."""
        size = len(self._patched[blob]) if blob in self._patched else self._objects.size(blob)
        return 1 << 62 if size is None else size

    def read(self, blob: str) -> bytes:
        content = self._patched[blob] if blob in self._patched else self._objects.read(blob)
        if content is None:
            raise DriftError(f"The repository lacks object {blob[:12]}. Fetch it, and try again.")
        return content

    def close(self) -> None:
        self._objects.close()


def recent_commits(root: Path, count: int, head: str = "HEAD") -> list[tuple[str, list[Change]]]:
    """Return the latest first-parent commits with their changes, oldest first."""
    options = ("--first-parent", "-m", f"-{count}", "--format=%H", *RAW_DIFF)
    commits = parse_raw_diff(git.output_or_none(root, "log", *options, head, "--"))
    return [(commit, _file_changes(changes)) for commit, changes in reversed(commits.items())]


def staged_changes(root: Path, against: str | None) -> list[Change]:
    """Return the staged changes. In a git hook, `git commit -a` and `git commit FILE` use a temporary index."""
    index = os.environ.get("GIT_INDEX_FILE")
    env = {"GIT_INDEX_FILE": os.path.abspath(index if os.path.exists(index) else root / index)} if index else {}
    base = against or git.run(root, "hash-object", "-t", "tree", "--stdin").decode().strip()
    output = git.run(root, "diff-index", "--cached", "--ita-invisible-in-index", *RAW_DIFF, base, "--", env=env)
    return _file_changes(parse_raw_diff(output).get("", []))


def is_index_temporary() -> bool:
    """Return whether git made the index just for this commit."""
    return os.environ.get("GIT_INDEX_FILE", "").endswith(".lock")


def changes_between(root: Path, old: str, new: str) -> list[Change]:
    return _file_changes(parse_raw_diff(git.run(root, "diff-tree", "-r", *RAW_DIFF, old, new, "--")).get("", []))


def merge_head_blobs(root: Path) -> Mapping[str, str | None]:
    """Return the blob of each path that the other side of a merge in progress changed."""
    if not git.output_or_none(root, "rev-parse", "-q", "--verify", "MERGE_HEAD"):
        return {}
    base = git.output_or_none(root, "merge-base", "HEAD", "MERGE_HEAD") or "HEAD"
    return {change.path: change.after and change.after.blob for change in changes_between(root, base, "MERGE_HEAD")}


def _file_changes(changes: list[Change]) -> list[Change]:
    """Drop changes to submodules, and to mode bits that git ignores."""
    return [change for change in changes if change.before != change.after]

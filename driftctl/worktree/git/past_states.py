"""Asking the project's repository where it may have stood at some time in the past."""

import re
from bisect import bisect_right
from pathlib import Path

from driftctl.system import git

_NEARBY_SECONDS = 14 * 86400


def checkouts(root: Path) -> list[Path]:
    """Return the project's folder and its other work trees, including registered ones that are gone."""
    listing = git.output_or_none(root, "worktree", "list", "--porcelain") or ""
    return list(dict.fromkeys([root, *map(Path, re.findall(r"(?m)^worktree (.*)", listing))]))


class HeadLog:
    """The reflog of one work tree's HEAD."""

    def __init__(self, folder: Path) -> None:
        output = git.output_or_none(folder, "log", "-g", "--date=unix", "--format=%H %gd", "HEAD", "--") or ""
        self._entries = [(int(time), commit) for commit, time in re.findall(r"(?m)^(\w+) .*\{(\d+)\}$", output)][::-1]

    def at(self, time: float) -> str | None:
        count = bisect_right(self._entries, time, key=lambda it: it[0])
        return self._entries[count - 1][1] if count else None


def existing_commit(root: Path, commit: str) -> str | None:
    is_id = re.fullmatch(r"[0-9a-f]{7,64}", commit)
    return git.output_or_none(root, "rev-parse", "--verify", f"{commit}^{{commit}}") if is_id else None


def tip_at(root: Path, time: float, branch: str = "") -> str | None:
    """Return the latest commit that a branch, local or remote, had by then. With no branch, that of HEAD."""
    names = [f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"] if branch else ["HEAD"]
    options = ("-1", "--first-parent", "--ignore-missing", f"--until={_date(time)}")
    return git.output_or_none(root, "rev-list", *options, *names, "--") or None


def first_commit(root: Path) -> str | None:
    return git.output_or_none(root, "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--") or None


def commits_near(root: Path, time: float, limit: int) -> list[str]:
    """Return commits of any branch that work at that time may have been based on, the nearest first.

    For a later commit, that is its parent. The author's time is used, because a rebase keeps it.
    """
    options = ("--exclude=refs/stash", "--exclude=refs/notes/*", "--all", "--reflog", "--format=%at %H %P")
    span = f"--since={_date(time - _NEARBY_SECONDS)}", f"--until={_date(time + _NEARBY_SECONDS)}"
    rows = [line.split() for line in (git.output_or_none(root, "log", *options, *span) or "").splitlines()]
    dated = sorted((abs(int(at) - time), ids[int(at) > time :][:1]) for at, *ids in rows if at.isdecimal())
    return list(dict.fromkeys(commit for _, ids in dated for commit in ids))[:limit]


def _date(time: float) -> str:
    return f"@{max(0, int(time))} +0000"

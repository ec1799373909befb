"""Telling git's own changes to the files from an author's, by the reflog and the stash."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from driftctl.model.steps import Change
from driftctl.system import git
from driftctl.system.paths import is_within
from driftctl.worktree.git.ls_files import on_disk

_REMEMBERED = 20
_READ = 400
_BY_AN_AUTHOR = ("commit:", "commit (amend):", "commit (initial):", "reset:", "revert:")
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")


@dataclass(frozen=True)
class Position:
    """Where one repository stood at a snapshot."""

    head: str | None = None
    reflog: Sequence[str] = ()
    """Newest first, each as `commit time message`."""
    stashes: Sequence[str] = ()
    under_way: Sequence[str] = ()
    """Each merge, pick or rebase that has stopped for the user, as `NAME commit`."""

    def remembered(self) -> dict[str, object]:
        """As plain JSON."""
        lists = {"reflog": self.reflog[:_REMEMBERED], "stashes": self.stashes, "under_way": self.under_way}
        return {"head": self.head, **{name: list(rows) for name, rows in lists.items()}}


@dataclass
class GitChanges:
    moved: set[str] = field(default_factory=set)
    unstashed: set[str] = field(default_factory=set)


def position(folder: Path) -> Position:
    names = ("HEAD", "refs/stash", *_UNDER_WAY)
    log = git.start(folder, "log", "-g", f"-{_READ}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    try:
        answers = git.run(folder, "cat-file", "--batch-check=%(objectname)", stdin="\n".join(names).encode())
    except git.GitFailed:
        answers = b""
    known = {name: row for name, row in zip(names, answers.decode().splitlines(), strict=False) if " " not in row}
    stashes = (
        git.ask(folder, "log", "-g", f"-{_REMEMBERED}", "--format=%H", "refs/stash", "--")
        if ("refs/stash" in known)
        else None
    )
    return Position(
        head=known.get("HEAD"),
        reflog=log.communicate()[0].decode(errors="replace").split("\n")[:-1],
        stashes=(stashes or "").split(),
        under_way=[f"{name} {known[name]}" for name in _UNDER_WAY if name in known],
    )


def gits_part(
    root: Path, before: Mapping[str, Position], now: Mapping[str, Position], changes: Sequence[Change]
) -> GitChanges:
    """Which changes git made. Positions are keyed by the repository's folder."""
    part = GitChanges()
    for prefix, present in now.items():
        base = f"{prefix}/" if prefix else ""
        inside = {change.path.removeprefix(base): change for change in changes if change.path.startswith(base)}
        if not inside or prefix not in before:
            continue
        folder, past = on_disk(root, prefix), before[prefix]
        moved: dict[str, str | None] = {}
        for old, new in _git_operations(folder, past, present):
            moved |= _difference(folder, old, new)
        for path, change in inside.items():
            # Where git left a file and it is gone, or the reverse, someone came after git.
            if bool(moved[path]) == bool(change.after) if path in moved else is_within(path, moved):
                part.moved.add(change.path)
        for stash in past.stashes:
            popped = stash not in present.stashes
            held = _stashed(folder, stash)
            for path in held.keys() & inside.keys():
                if popped or held[path] == ((after := inside[path].after) and after.blob):
                    part.unstashed.add(base + path)
    return part


@lru_cache(maxsize=4 * _REMEMBERED)
def _stashed(folder: Path, stash: str) -> dict[str, str | None]:
    return _difference(folder, f"{stash}^", stash) | _difference(folder, None, f"{stash}^3")


def _git_operations(folder: Path, past: Position, present: Position) -> list[tuple[str | None, str]]:
    """Each unbroken run of pulls, switches, merges and rebases, as the commits it led from and to."""
    journeys: list[tuple[str | None, str]] = []
    at = past.head
    for by_author, run in groupby(
        _new_entries(past, present), lambda row: row.split(" ", 2)[2].startswith(_BY_AN_AUTHOR)
    ):
        reached = list(run)[-1].partition(" ")[0]
        if not by_author and reached != at:
            journeys.append((at, reached))
        at = reached
    # A merge that stops at a conflict, or is then aborted, changes files while HEAD stays.
    for operation in sorted({*past.under_way} ^ {*present.under_way}):
        name, commit = operation.split()
        base = (git.ask(folder, "merge-base", "HEAD", commit) if name == "MERGE_HEAD" else None) or f"{commit}^"
        journeys.append((base, commit) if operation in present.under_way else (commit, base))
    return journeys


def _new_entries(past: Position, present: Position) -> list[str]:
    """Oldest first. If the reflog has lost the place, all that is left of it."""
    known, rows = list(past.reflog), list(present.reflog)
    count = next((n for n in range(len(rows)) if known and rows[n : n + len(known)] == known), len(rows))
    return rows[:count][::-1]


def _difference(folder: Path, old: str | None, new: str) -> dict[str, str | None]:
    """The blob that each differing path ends with."""
    if old is None:
        rows = git.fields(git.ask(folder, "ls-tree", "-rz", new))
        return {row.partition("\t")[2]: row.partition("\t")[0].split()[2] for row in rows}
    options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--no-ext-diff")
    rows = git.fields(git.ask(folder, "diff", *options, old, new, "--"))
    return {
        path: None if facts.endswith("D") else facts.split()[3]
        for facts, path in zip(rows[::2], rows[1::2], strict=True)
    }

"""Using the reflog and the stash to tell changes that git made from changes that an author made."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from driftctl.model.steps import Change
from driftctl.system import git
from driftctl.system.paths import is_within
from driftctl.worktree.git.commits import RAW_DIFF, SHA1_LENGTH, Objects, blob_id, parse_ls_tree, parse_raw_diff
from driftctl.worktree.git.layout import on_disk

_MAX_SAVED = 20
_MAX_REFLOG = 400
_AUTHOR_ACTIONS = ("commit:", "commit (amend):", "commit (initial):", "reset:", "revert:")
_OPERATION_HEADS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")


@dataclass(frozen=True)
class Position:
    """The state of one repository at a snapshot. The field names are stored in the journal."""

    head: str | None = None
    reflog: Sequence[str] = ()
    """Newest first, each as `commit time message`."""
    stashes: Sequence[str] = ()
    under_way: Sequence[str] = ()
    """Each merge, pick or rebase that has stopped for the user, as `NAME commit`."""

    def to_json(self) -> dict[str, object]:
        lists = {"reflog": self.reflog[:_MAX_SAVED], "stashes": self.stashes, "under_way": self.under_way}
        return {"head": self.head, **{name: list(rows) for name, rows in lists.items()}}


@dataclass
class GitChanges:
    moved: set[str] = field(default_factory=set)
    unstashed: set[str] = field(default_factory=set)


def read_position(folder: Path) -> Position:
    names = ("HEAD", "refs/stash", *_OPERATION_HEADS)
    log = git.start(folder, "log", "-g", f"-{_MAX_REFLOG}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    try:
        output = git.run(folder, "cat-file", "--batch-check=%(objectname)", stdin="\n".join(names).encode())
    except git.GitFailed:
        output = b""
    known = {name: row for name, row in zip(names, output.decode().splitlines(), strict=False) if " " not in row}
    stash_log = ("log", "-g", f"-{_MAX_SAVED}", "--format=%H", "refs/stash", "--")
    stashes = git.output_or_none(folder, *stash_log) if "refs/stash" in known else None
    return Position(
        head=known.get("HEAD"),
        reflog=log.communicate()[0].decode(errors="replace").split("\n")[:-1],
        stashes=(stashes or "").split(),
        under_way=[f"{name} {known[name]}" for name in _OPERATION_HEADS if name in known],
    )


def may_have_changed_files(before: Mapping[str, Position], now: Mapping[str, Position]) -> bool:
    """Applying a stash changes files and leaves the position as it is."""
    pairs = ((before[folder], now[folder]) for folder in before.keys() & now.keys())
    return any(old.stashes or old.to_json() != new.to_json() for old, new in pairs)


def changes_by_git(
    root: Path, before: Mapping[str, Position], now: Mapping[str, Position], changes: Sequence[Change]
) -> GitChanges:
    """Return the changes that git made. Positions are keyed by the repository's folder."""
    result = GitChanges()
    for prefix, current in now.items():
        base = f"{prefix}/" if prefix else ""
        inside = {change.path.removeprefix(base): change for change in changes if change.path.startswith(base)}
        if not inside or prefix not in before:
            continue
        folder, previous = on_disk(root, prefix), before[prefix]
        moved: dict[str, str | None] = {}
        for old, new in _git_operations(folder, previous, current):
            moved |= _changed_blobs(folder, old, new)
        for path, change in inside.items():
            # If git wrote a file that is now gone, or the reverse, someone changed it afterwards.
            if bool(moved[path]) == bool(change.after) if path in moved else is_within(path, moved):
                result.moved.add(change.path)
        for stash in previous.stashes:
            popped = stash not in current.stashes
            stashed_blobs = _stashed_blobs(folder, stash)
            for path in stashed_blobs.keys() & inside.keys():
                if popped or stashed_blobs[path] == ((after := inside[path].after) and after.blob):
                    result.unstashed.add(base + path)
    return result


@lru_cache(maxsize=4 * _MAX_SAVED)
def _stashed_blobs(folder: Path, stash: str) -> dict[str, str | None]:
    """Return the id that each stashed file would have in the store, which uses SHA-1 whatever the project does."""
    blobs = _changed_blobs(folder, f"{stash}^", stash) | _changed_blobs(folder, None, f"{stash}^3")
    if len(stash) == SHA1_LENGTH:
        return blobs
    with closing(Objects(folder)) as objects:
        return {path: blob and blob_id(objects.read(blob) or b"", "sha1") for path, blob in blobs.items()}


def _git_operations(folder: Path, previous: Position, current: Position) -> list[tuple[str | None, str]]:
    """Return the start and end commit of each unbroken run of pulls, switches, merges and rebases."""
    ranges: list[tuple[str | None, str]] = []
    head = previous.head
    entries = _new_entries(previous, current)
    for by_author, run in groupby(entries, lambda row: row.split(" ", 2)[2].startswith(_AUTHOR_ACTIONS)):
        reached = list(run)[-1].partition(" ")[0]
        if not by_author and reached != head:
            ranges.append((head, reached))
        head = reached
    # A merge that stops at a conflict, or is then aborted, changes files while HEAD stays.
    for operation in sorted({*previous.under_way} ^ {*current.under_way}):
        name, commit = operation.split()
        base = (
            git.output_or_none(folder, "merge-base", "HEAD", commit) if name == "MERGE_HEAD" else None
        ) or f"{commit}^"
        ranges.append((base, commit) if operation in current.under_way else (commit, base))
    return ranges


def _new_entries(previous: Position, current: Position) -> list[str]:
    """Return the new reflog entries, oldest first; all of them if the saved entries have expired."""
    known, rows = list(previous.reflog), list(current.reflog)
    count = next((n for n in range(len(rows)) if known and rows[n : n + len(known)] == known), len(rows))
    return rows[:count][::-1]


def _changed_blobs(folder: Path, old: str | None, new: str) -> dict[str, str | None]:
    """Return the new blob of each path that differs. A deleted file or a submodule has None."""
    if old is None:
        return {
            path: entry and entry.blob
            for path, entry in parse_ls_tree(git.output_or_none(folder, "ls-tree", "-rz", new))
        }
    changes = parse_raw_diff(
        git.output_or_none(folder, "diff-tree", "-r", *RAW_DIFF, "--relative", old, new, "--")
    ).get("", [])
    return {change.path: change.after and change.after.blob for change in changes}

"""Which files belong to the project. git decides, in each repository under its own rules."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.model.paths import encode, folder_of, is_within
from driftctl.snapshots import git
from driftctl.snapshots.exclusions import UNTRACKED_CLUTTER, is_pattern, matcher
from driftctl.text.decoding import read_text

_SUBMODULE = "160000"


@dataclass
class Listing:
    paths: set[str] = field(default_factory=set)
    """Candidates: a tracked one may be gone from the disk."""
    sparse: set[str] = field(default_factory=set)
    repositories: list[str] = field(default_factory=list)
    """The folders that git answered for. The empty string is the root."""


def on_disk(root: Path, path: str) -> Path:
    return root / os.fsdecode(encode(path))


def list_files(root: Path, shadow: Path, stores: list[Path]) -> Listing:
    """`shadow` lends git an empty index, for folders that are not repositories."""
    listing = Listing()
    folders = [""]
    while folders:
        folders.extend(_list_folder(root, folders.pop(), shadow, listing))
    rules = root / ".driftignore"
    lines = read_text(rules.read_bytes()).splitlines() if rules.is_file() else []
    inside = {str(store.relative_to(root)) for store in stores if store.is_relative_to(root)}
    if lines or inside:
        is_ignored = matcher(filter(is_pattern, lines), ".driftignore")
        listing.paths = {path for path in listing.paths if not is_ignored(path) and not is_within(path, inside)}
    return listing


def _list_folder(root: Path, prefix: str, shadow: Path, listing: Listing) -> Iterator[str]:
    """Adds one repository's files to the listing, and yields the repositories inside it."""
    folder = on_disk(root, prefix)
    # Only --killed names a repository that stands where a tracked file was.
    command = ("ls-files", "-zt", "--stage", "--others", "--killed", "--exclude-standard")
    clutter = [f"--exclude={pattern}" for pattern in UNTRACKED_CLUTTER]
    output = git.ask(folder, *command, *clutter) if _is_ruled_by_git(folder, nested=bool(prefix)) else None
    if output is None:
        rows = git.fields(git.run(folder, "--git-dir", shadow, "--work-tree", ".", *command, *clutter))
    else:
        rows = git.fields(output)
        listing.repositories.append(prefix)
    base = f"{prefix}/" if prefix else ""
    untracked: list[str] = []
    inner: set[str] = set()
    for row in rows:
        if row.startswith(("?", "K")):
            untracked.append(base + row[2:])
            continue
        facts, _, name = row.partition("\t")
        (inner if facts.startswith(_SUBMODULE, 2) else listing.paths).add(base + name)
        if row.startswith("S"):
            listing.sparse.add(base + name)
    environments = {folder_of(path) for path in untracked if path.endswith("/pyvenv.cfg")}
    for path in untracked:
        if path.endswith("/"):
            inner.add(path[:-1])
        elif not environments or not is_within(path, environments):
            listing.paths.add(path)
    for path in sorted(inner):
        place = on_disk(root, path)
        if os.path.realpath(place) != str(place) or not os.path.isdir(place):
            listing.paths.add(path)
        elif os.access(place, os.R_OK | os.X_OK):
            yield path


def _is_ruled_by_git(folder: Path, *, nested: bool) -> bool:
    """A folder inside a repository follows its rules, unless that repository ignores the whole of it."""
    if os.path.lexists(folder / ".git"):
        return True
    if nested or not any(os.path.lexists(parent / ".git") for parent in folder.parents):
        return False
    return git.ask(folder.parent, "check-ignore", "-q", "--", f"./{folder.name}") is None

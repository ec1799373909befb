"""Listing the project's files with `git ls-files`, in each nested repository under its own ignore rules."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from driftctl.config.exclusions import DEFAULT_IGNORES, gitignore_matcher, is_valid_pattern
from driftctl.config.files import IGNORE_FILE, read_ignore_file
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename, decode, encode, folder_of, folders_above, is_within
from driftctl.worktree.git.git_crypt import encrypted_paths
from driftctl.worktree.git.layout import git_dir_of, linked_worktrees, on_disk, work_tree_of
from driftctl.worktree.spelling import Spelling, ignores_case

VENV_MARKER = "pyvenv.cfg"
_SUBMODULE = "160000"
# Only --killed lists a repository that has replaced a tracked file.
_LIST = ("ls-files", "-zt", "--stage", "--others", "--killed", "--exclude-standard")
_CHECK_IGNORE = ("check-ignore", "--no-index", "-z", "--stdin")
_EXCLUDES = tuple(f"--exclude={pattern}" for pattern in DEFAULT_IGNORES)

_Output = tuple[bool, bytes | str]
"""Whether the folder is in a repository, and the output of `ls-files` or git's reason for refusing."""


@dataclass
class Listing:
    paths: set[str] = field(default_factory=set)
    """Includes tracked files that no longer exist."""
    sparse: set[str] = field(default_factory=set)
    git_roots: dict[str, bool] = field(default_factory=dict)
    """The folders that git was run in, and whether each is in a repository. The empty string is the root."""
    nested: set[str] = field(default_factory=set)
    """Nested repositories and submodules."""
    environments: set[str] = field(default_factory=set)
    worktrees: set[str] = field(default_factory=set)
    """Linked worktrees of the project's repository. Each is a project of its own, so nothing in it is listed."""
    refused: dict[str, str] = field(default_factory=dict)
    """Nested repositories that git refuses to list, each with its reason."""
    untracked: set[str] = field(default_factory=set)
    """Only files inside a repository."""
    digest: bytes = b""
    """A hash of the inputs of this listing."""

    @property
    def repositories(self) -> list[str]:
        return [folder for folder, is_repository in self.git_roots.items() if is_repository]

    def is_tracked(self, path: str) -> bool:
        return self.git_roots[self.git_root_of(path)] and path not in self.untracked

    def git_root_of(self, path: str) -> str:
        return next((it for it in folders_above(path) if it in self.git_roots), "") if self.nested else ""


class Lister:
    def __init__(self, root: Path, shadow: Path, stores: Sequence[Path]) -> None:
        """Outside a repository, git runs with the shadow repository as its git directory, for an empty index."""
        self._root = root
        self._shadow_options = ("--git-dir", str(shadow), "--work-tree", ".")
        self._stores = {decode(bytes(it.relative_to(root))) for it in stores if it.is_relative_to(root)}

    @cached_property
    def _rules(self) -> Sequence[str]:
        return read_ignore_file(self._root)

    def list_all(self, known: Listing | None = None) -> Listing:
        """List all files. Return `known` itself if none of its inputs has changed."""
        if not known:
            git.require_version()
        outputs = {it: self._ls_files(it) for it in known.git_roots if self._can_enter(it)} if known else {}
        if known and known.digest == self._digest(outputs, known):
            return self._respelled(known)
        listing, folders = Listing(), [""]
        while folders:
            folder = folders.pop()
            listing.git_roots[folder], output = outputs[folder] = outputs.get(folder) or self._ls_files(folder)
            if isinstance(output, str):
                listing.refused[folder] = output
                continue
            inner = _parse_into(listing, folder, output)
            # git lists a worktree whose link is stale as a plain folder.
            parents = {folder_of(path) for path in listing.untracked} if not folder else set()
            listing.worktrees |= linked_worktrees(self._root, inner.union(parents, *map(folders_above, parents)))
            for path in sorted(it for it in inner if not is_within(it, listing.worktrees)):
                if not self._is_real_folder(path):
                    listing.paths.add(path)
                elif self._can_enter(path):
                    folders.append(path)
        listing.paths = self._without_ignored(listing.paths, listing.worktrees)
        listing.refused = {it: listing.refused[it] for it in listing.refused if self._without_ignored({f"{it}/"}, ())}
        listing.digest = self._digest({folder: outputs[folder] for folder in listing.git_roots}, listing)
        return self._respelled(listing)

    def list_below(self, known: Listing, paths: Collection[str]) -> Listing | None:
        """List the files at or below the paths, or return None if a repository or a virtualenv is among them."""
        if any(is_within(it, paths) for it in (*known.nested, *known.environments, *known.worktrees)):
            return None
        found = Listing(git_roots=known.git_roots, environments=set(known.environments))
        for folder, names in _by_repository(known, paths).items():
            command = ("--literal-pathspecs", *_LIST, *_EXCLUDES, "--")
            try:
                _parse_into(found, folder, self._git(folder, known.git_roots[folder], *command, *map(encode, names)))
            except git.GitFailed:
                return None
        if found.nested or found.environments != known.environments:
            return None
        return replace(found, paths=self._without_ignored(found.paths, known.worktrees))

    def encrypted(self, known: Listing, paths: Iterable[str]) -> set[str]:
        """Return the paths that are under a git-crypt filter."""
        return {
            _prefix(folder) + name
            for folder, names in _by_repository(known, paths).items()
            for name in encrypted_paths(on_disk(self._root, folder), names, *self._options(known.git_roots[folder]))
        }

    def ignored_dirs(self, known: Listing, folders: Collection[str]) -> set[str]:
        """Return the folders in which no untracked file could ever be listed. Leave out any that is uncertain."""
        can_match_folders = not any(line.startswith("!") for line in self._rules)
        is_ignored = gitignore_matcher(filter(is_valid_pattern, self._rules if can_match_folders else ()), IGNORE_FILE)
        ignored = {
            it
            for it in folders
            if f"{basename(it)}/" in DEFAULT_IGNORES
            or is_within(it, self._stores | known.worktrees)
            or is_within(folder_of(it), known.environments)
            or is_ignored(f"{it}/")
        }
        for folder, names in _by_repository(known, set(folders) - ignored).items():
            stdin = b"".join(encode(f"./{name}\0") for name in names)
            with suppress(git.GitFailed):  # check-ignore also fails when no path is ignored.
                output = self._git(folder, known.git_roots[folder], *_CHECK_IGNORE, stdin=stdin)
                ignored.update(_prefix(folder) + name.removeprefix("./") for name in git.split_nul(output))
        return ignored

    def _respelled(self, listing: Listing) -> Listing:
        paths = set(map(Spelling(self._root).real, listing.paths)) if ignores_case(self._root) else listing.paths
        if paths is listing.paths or paths == listing.paths:
            return listing
        return replace(listing, paths=paths, untracked=set(map(Spelling(self._root).real, listing.untracked)))

    def _ls_files(self, folder: str) -> _Output:
        """Never list a repository that git refuses as a plain folder: that would take in files that it ignores."""
        is_repository = _is_in_repository(on_disk(self._root, folder), nested=bool(folder))
        try:
            return is_repository, self._git(folder, is_repository, *_LIST, *_EXCLUDES)
        except git.GitFailed as error:
            if folder:
                return True, str(error)
            raise DriftError(f"The project's files cannot be listed, because {error}") from error

    def _options(self, is_repository: bool) -> tuple[str, ...]:
        return () if is_repository else self._shadow_options

    def _git(self, folder: str, is_repository: bool, *args: str | bytes, stdin: bytes = b"") -> bytes:
        return git.run(on_disk(self._root, folder), *self._options(is_repository), *args, stdin=stdin)

    def _is_real_folder(self, path: str) -> bool:
        absolute = on_disk(self._root, path)
        return os.path.realpath(absolute) == str(absolute) and os.path.isdir(absolute)

    def _can_enter(self, path: str) -> bool:
        return not path or (self._is_real_folder(path) and os.access(on_disk(self._root, path), os.R_OK | os.X_OK))

    def _without_ignored(self, paths: set[str], worktrees: Iterable[str]) -> set[str]:
        if folders := tuple(f"{it}/" for it in (*self._stores, *worktrees)):
            paths = {path for path in paths if not path.startswith(folders)}
        if not self._rules:
            return paths
        is_ignored = gitignore_matcher(filter(is_valid_pattern, self._rules), IGNORE_FILE)
        return {path for path in paths if not is_ignored(path)}

    def _digest(self, outputs: Mapping[str, _Output], listing: Listing) -> bytes:
        access = [(path, self._is_real_folder(path), self._can_enter(path)) for path in sorted(listing.nested)]
        worktrees = sorted(linked_worktrees(self._root, listing.worktrees))
        digest = hashlib.sha256(ascii((self._rules, sorted(self._stores), access, worktrees)).encode())
        for folder, (is_repository, output) in outputs.items():
            digest.update(ascii((folder, is_repository, len(output))).encode())
            digest.update(encode(output) if isinstance(output, str) else output)
        return digest.digest()


def _prefix(folder: str) -> str:
    return f"{folder}/" if folder else ""


def _by_repository(known: Listing, paths: Iterable[str]) -> dict[str, list[str]]:
    """Group the paths by the repository that lists them, each relative to its folder."""
    groups = defaultdict(list)
    for path in paths:
        folder = known.git_root_of(path)
        groups[folder].append(path.removeprefix(_prefix(folder)))
    return groups


def _parse_into(listing: Listing, folder: str, output: bytes) -> set[str]:
    """Add one repository's files to the listing, and return the repositories inside it."""
    base, rows = _prefix(folder), git.split_nul(output)
    untracked = [base + row[2:] for row in rows if row[0] in "?K"]
    listing.environments.update(folder_of(path) for path in untracked if path.endswith(f"/{VENV_MARKER}"))
    if environments := tuple(f"{it}/" for it in listing.environments):
        untracked = [path for path in untracked if not path.startswith(environments)]
    inner = {path[:-1] for path in untracked if path[-1] == "/"}
    files = [path for path in untracked if path[-1] != "/"]
    listing.paths.update(files)
    listing.untracked.update(files if listing.git_roots[folder] else ())
    for row in (row for row in rows if row[0] not in "?K"):
        info, _, name = row.partition("\t")
        (inner if info.startswith(_SUBMODULE, 2) else listing.paths).add(base + name)
        if row[0] == "S":
            listing.sparse.add(base + name)
    listing.nested |= inner
    return inner


def _is_in_repository(folder: Path, *, nested: bool) -> bool:
    """Return whether a repository's rules apply. They do not apply to a folder that it ignores entirely."""
    if (work_tree := work_tree_of(folder)) == folder:
        return not nested or os.path.lexists(git_dir_of(folder))  # A copied submodule has lost its repository.
    if nested or not work_tree:
        return False
    return git.output_or_none(folder.parent, "check-ignore", "-q", "--", f"./{folder.name}") is None

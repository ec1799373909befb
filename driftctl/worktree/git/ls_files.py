"""Which files belong to the project. git decides, in each repository under its own rules."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.config.exclusions import UNTRACKED_CLUTTER, is_pattern, matcher
from driftctl.config.files import IGNORE_FILE, read_ignore_file
from driftctl.system import git
from driftctl.system.paths import basename, decode, encode, folder_of, folders_above, is_within

ENVIRONMENT_MARK = "pyvenv.cfg"
_SUBMODULE = "160000"
# Only --killed names a repository that stands where a tracked file was.
_LIST = ("ls-files", "-zt", "--stage", "--others", "--killed", "--exclude-standard")

_Answer = tuple[bool, bytes]
"""Whether the folder's own repository gave it, and what git said."""


@dataclass
class Listing:
    paths: set[str] = field(default_factory=set)
    """Candidates: a tracked one may be gone from the disk."""
    sparse: set[str] = field(default_factory=set)
    asked: dict[str, bool] = field(default_factory=dict)
    """The folders that git was asked about, and whether each is in a repository. The empty string is the root."""
    inner: set[str] = field(default_factory=set)
    """What git takes for a repository or a submodule."""
    environments: set[str] = field(default_factory=set)
    digest: bytes = b""
    """Of all that it was made from."""

    @property
    def repositories(self) -> list[str]:
        return [folder for folder, is_repository in self.asked.items() if is_repository]


def on_disk(root: Path, path: str) -> Path:
    return root / os.fsdecode(encode(path))


class Lister:
    def __init__(self, root: Path, shadow: Path, stores: Sequence[Path]) -> None:
        """`shadow` lends git an empty index, for folders that are not repositories."""
        self._root = root
        self._borrowed = ("--git-dir", str(shadow), "--work-tree", ".")
        self._stores = {decode(bytes(it.relative_to(root))) for it in stores if it.is_relative_to(root)}
        self._rules = read_ignore_file(root)

    def whole(self, known: Listing | None = None) -> Listing:
        """The known listing itself, if nothing that decides it has changed."""
        answers = {folder: self._ask(folder) for folder in (known.asked if known else ()) if self._can_enter(folder)}
        if known and known.digest == self._digest(answers, known.inner):
            return known
        listing, folders = Listing(), [""]
        while folders:
            folder = folders.pop()
            listing.asked[folder], output = answers[folder] = answers.get(folder) or self._ask(folder)
            for path in sorted(_read_into(listing, folder, output)):
                if not self._is_real_folder(path):
                    listing.paths.add(path)
                elif self._can_enter(path):
                    folders.append(path)
        listing.paths = self._without_own_rules(listing.paths)
        listing.digest = self._digest({folder: answers[folder] for folder in listing.asked}, listing.inner)
        return listing

    def part(self, known: Listing, places: Collection[str]) -> set[str] | None:
        """The files at or below some places. None if a repository or a virtual environment is among them."""
        if any(is_within(it, places) for it in (*known.inner, *known.environments)):
            return None
        found = Listing(environments=set(known.environments))
        for folder, names in _by_repository(known, places).items():
            command = (*(() if known.asked[folder] else self._borrowed), "--literal-pathspecs", *_list_command())
            try:
                _read_into(found, folder, git.run(on_disk(self._root, folder), *command, "--", *map(encode, names)))
            except git.GitFailed:
                return None
        if found.inner or found.environments != known.environments:
            return None
        return self._without_own_rules(found.paths)

    def ignored_dirs(self, known: Listing, folders: Collection[str]) -> set[str]:
        """The folders below which no untracked file could ever be listed. In doubt, a folder is not among them."""
        can_match_folders = not any(line.startswith("!") for line in self._rules)
        is_ruled_out = matcher(filter(is_pattern, self._rules if can_match_folders else ()), IGNORE_FILE)
        shut = {
            it
            for it in folders
            if f"{basename(it)}/" in UNTRACKED_CLUTTER
            or is_within(it, self._stores)
            or is_within(folder_of(it), known.environments)
            or is_ruled_out(f"{it}/")
        }
        for folder, names in _by_repository(known, set(folders) - shut).items():
            command = (*(() if known.asked[folder] else self._borrowed), "check-ignore", "--no-index", "-z", "--stdin")
            try:
                asked = b"".join(encode(f"./{name}\0") for name in names)
                ignored = git.fields(git.run(on_disk(self._root, folder), *command, stdin=asked))
            except git.GitFailed:  # Also its way of saying that none is ignored.
                continue
            shut.update(_base(folder) + name.removeprefix("./") for name in ignored)
        return shut

    def _ask(self, prefix: str) -> _Answer:
        folder = on_disk(self._root, prefix)
        if _is_ruled_by_git(folder, nested=bool(prefix)):
            try:
                return True, git.run(folder, *_list_command())
            except git.GitFailed:
                pass
        return False, git.run(folder, *self._borrowed, *_list_command())

    def _is_real_folder(self, path: str) -> bool:
        place = on_disk(self._root, path)
        return os.path.realpath(place) == str(place) and os.path.isdir(place)

    def _can_enter(self, path: str) -> bool:
        return not path or (self._is_real_folder(path) and os.access(on_disk(self._root, path), os.R_OK | os.X_OK))

    def _without_own_rules(self, paths: set[str]) -> set[str]:
        if not self._rules and not self._stores:
            return paths
        is_ignored = matcher(filter(is_pattern, self._rules), IGNORE_FILE)
        return {path for path in paths if not is_ignored(path) and not is_within(path, self._stores)}

    def _digest(self, answers: Mapping[str, _Answer], inner: Collection[str]) -> bytes:
        ways_in = [(path, self._is_real_folder(path), self._can_enter(path)) for path in sorted(inner)]
        digest = hashlib.sha256(ascii((self._rules, sorted(self._stores), ways_in)).encode())
        for folder, (is_repository, output) in answers.items():
            digest.update(ascii((folder, is_repository, len(output))).encode())
            digest.update(output)
        return digest.digest()


def _list_command() -> list[str]:
    return [*_LIST, *(f"--exclude={pattern}" for pattern in UNTRACKED_CLUTTER)]


def _base(folder: str) -> str:
    return f"{folder}/" if folder else ""


def _by_repository(known: Listing, paths: Iterable[str]) -> dict[str, list[str]]:
    """Each path from the folder whose git decides on it."""
    groups = defaultdict(list)
    for path in paths:
        folder = next((it for it in folders_above(path) if it in known.asked), "")
        groups[folder].append(path.removeprefix(_base(folder)))
    return groups


def _read_into(listing: Listing, folder: str, output: bytes) -> set[str]:
    """Adds one repository's files to the listing, and returns the repositories inside it."""
    base, rows = _base(folder), git.fields(output)
    untracked = {base + row[2:] for row in rows if row[0] in "?K"}
    listing.environments.update(folder_of(path) for path in untracked if path.endswith(f"/{ENVIRONMENT_MARK}"))
    if environments := tuple(f"{it}/" for it in listing.environments):
        untracked = {path for path in untracked if not path.startswith(environments)}
    inner = {path[:-1] for path in untracked if path[-1] == "/"}
    listing.paths.update(path for path in untracked if path[-1] != "/")
    for row in (row for row in rows if row[0] not in "?K"):
        facts, _, name = row.partition("\t")
        (inner if facts.startswith(_SUBMODULE, 2) else listing.paths).add(base + name)
        if row[0] == "S":
            listing.sparse.add(base + name)
    listing.inner |= inner
    return inner


def _is_ruled_by_git(folder: Path, *, nested: bool) -> bool:
    """A folder inside a repository follows its rules, unless that repository ignores the whole of it."""
    if os.path.lexists(folder / ".git"):
        return True
    if nested or not any(os.path.lexists(parent / ".git") for parent in folder.parents):
        return False
    return git.ask(folder.parent, "check-ignore", "-q", "--", f"./{folder.name}") is None

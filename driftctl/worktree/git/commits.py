"""Reading commits, diffs and blobs from the project's own repository."""

import hashlib
import math
import subprocess
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path

from driftctl.model.steps import EXECUTABLE, LINK, REGULAR, Change, Entry
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, encode
from driftctl.system.pipes import enlarge_pipe
from driftctl.worktree.git.layout import work_tree_of

RAW_DIFF = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff")
SHA1_LENGTH = 40
_MAX_NAMED_PATHS = 100
_PREFETCH = 25
"""Twice this many ids must fit in any pipe's buffer, or writing them could block."""


@dataclass(frozen=True)
class Commit:
    id: str
    time: float
    author: str
    subject: str


def top_level(folder: Path) -> Path:
    """Return the top of the work tree, or the repository itself if it is bare."""
    if not (found := git.output_or_none(folder, "rev-parse", "--show-toplevel")):
        try:
            found = decode(git.run(folder, "rev-parse", "--absolute-git-dir")).removesuffix("\n")
        except git.GitFailed as error:
            if work_tree_of(folder) or "not a git repository" not in str(error):
                raise
            raise DriftError(f"{folder} is not in a git repository. Name one with --repo.") from None
    return Path(found).resolve()


def blob_id(content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest()


def first_parents(folder: Path, revisions: str, limit: int) -> list[Commit]:
    """Return the latest commits of a range, oldest first. A limit of 0 means no limit."""
    if revisions == "HEAD" and not git.output_or_none(folder, "rev-parse", "--verify", "HEAD"):
        return []
    limit = min(limit, 2**31 - 1)  # git counts in 32 bits.
    options = ["--first-parent", "-z", "--format=%H%x00%ct%x00%an%x00%s"]
    output = git.run(folder, "log", *options, *([f"-{limit}"] if limit else []), "--end-of-options", revisions, "--")
    parts = git.split_nul(output)
    rows = zip(*(parts[n::4] for n in range(4)), strict=True)
    return [Commit(name, float(time or 0), author, subject) for name, time, author, subject in rows][::-1]


def ends_of_range(folder: Path, revisions: str) -> tuple[str, str]:
    """Return the two commits that `git diff` compares for `A..B` or `A...B`."""
    old, dots, new = revisions.partition("..." if "..." in revisions else "..")
    base, tip = (_commit_named(folder, name or "HEAD") for name in (old, new))
    if dots == "..":
        return base, tip
    if not (merge_base := git.output_or_none(folder, "merge-base", base, tip)):
        raise DriftError(f"{old or 'HEAD'} and {new or 'HEAD'} have no commit in common.{_shallow_hint(folder)}")
    return merge_base, tip


def _commit_named(folder: Path, name: str) -> str:
    is_name = not name.startswith(("-", "^"))
    if not is_name or not (found := git.output_or_none(folder, "rev-parse", "--verify", f"{name}^{{commit}}")):
        raise DriftError(f"There is no commit {name} in this repository.{_shallow_hint(folder)}")
    return found


def _shallow_hint(folder: Path) -> str:
    if git.output_or_none(folder, "rev-parse", "--is-shallow-repository") != "true":
        return ""
    return " The clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."


def _parse_entry(mode: str, blob: str) -> Entry | None:
    """Return None for an absent file or a submodule. Old repositories have modes such as 100664."""
    bits = int(mode, 8)
    if bits >> 12 == REGULAR >> 12:
        return Entry(blob, EXECUTABLE if bits & 0o100 else REGULAR)
    return Entry(blob, LINK) if bits == LINK else None


def parse_ls_tree(output: bytes | str | None) -> Iterator[tuple[str, Entry | None]]:
    for row in git.split_nul(output):
        info, _, path = row.partition("\t")
        mode, _, blob = info.split()
        yield path, _parse_entry(mode, blob)


def parse_raw_diff(output: bytes | str | None) -> dict[str, list[Change]]:
    """Return the changes in `RAW_DIFF` output by commit, or under "" if it names none. Skip unmerged paths."""
    changes: dict[str, list[Change]] = {}
    commit, fields = "", iter(git.split_nul(output))
    for field in (it.lstrip("\n") for it in fields):
        if field.startswith(":"):
            old_mode, new_mode, old, new, status = field[1:].split()
            path = next(fields)
            if status != "U":
                change = Change(path, path, _parse_entry(old_mode, old), _parse_entry(new_mode, new))
                changes.setdefault(commit, []).append(change)
        else:
            commit = field
            changes[commit] = []
    return changes


def files_at(folder: Path, commit: str) -> dict[str, Entry]:
    output = git.run(folder, "ls-tree", "-rz", "--full-tree", commit)
    return {path: entry for path, entry in parse_ls_tree(output) if entry}


def blobs_at(folder: Path, commit: str, paths: Collection[str]) -> dict[str, str]:
    """Return the blobs of those paths that a commit has. A commit that no longer exists has none."""
    named = map(encode, paths) if len(paths) <= _MAX_NAMED_PATHS else ()
    output = git.output_or_none(folder, "--literal-pathspecs", "ls-tree", "-rz", commit, "--", *named)
    return {path: entry.blob for path, entry in parse_ls_tree(output) if entry and path in paths}


@lru_cache(maxsize=64)
def blob_at(folder: Path, commit: str, path: str) -> str | None:
    return blobs_at(folder, commit, [path]).get(path)


def edits_by_commit(folder: Path, commits: Sequence[str]) -> Iterator[Mapping[str, Entry | None]]:
    """Yield the first commit's files, then each commit's differences from the one before it in the list."""
    yield files_at(folder, commits[0])
    pairs = "".join(f"{commit} {parent}\n" for parent, commit in pairwise(commits))
    output = git.run(folder, "diff-tree", "--stdin", "-r", "--always", *RAW_DIFF, stdin=pairs.encode())
    for changes in parse_raw_diff(output).values():
        yield {change.path: change.after for change in changes}


def edits_between(folder: Path, old: str | None, new: str | None) -> Mapping[str, Entry | None]:
    """Return the new entry of each path that differs between two commits. None stands for no files."""
    if not old or not new:
        return files_at(folder, new) if new else dict.fromkeys(files_at(folder, old) if old else ())
    changes = parse_raw_diff(git.run(folder, "diff-tree", "-r", *RAW_DIFF, old, new)) if old != new else {}
    return {change.path: change.after for change in changes.get("", ())}


class _CatFile:
    """A `git cat-file` process. Expected blobs are requested early, so that git works while the caller does."""

    def __init__(self, folder: Path, mode: str) -> None:
        self._folder, self._mode = folder, mode
        self._process: subprocess.Popen[bytes] | None = None
        self._requested: deque[str] = deque()
        self.expected: deque[str] = deque()

    def _start(self) -> subprocess.Popen[bytes]:
        process = git.start(self._folder, "cat-file", self._mode, stderr=subprocess.DEVNULL)
        assert process.stdout
        enlarge_pipe(process.stdout)
        return process

    def size(self, blob: str) -> int | None:
        return int(header[2]) if (header := self.header(blob)) else None

    def header(self, blob: str) -> list[str] | None:
        """Return the object's id, type and size."""
        if blob != next(chain(self._requested, self.expected), None):
            if self._requested:
                self.close()
            self.expected.appendleft(blob)
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        if len(self._requested) < _PREFETCH:
            batch = [self.expected.popleft() for _ in range(min(_PREFETCH, len(self.expected)))]
            self._requested += batch
            with suppress(BrokenPipeError):
                process.stdin.write(encode("".join(f"{it}\n" for it in batch)))
                process.stdin.flush()
        self._requested.popleft()
        answer = decode(process.stdout.readline()).split()
        if not answer:  # Some versions of git die on a blob that they may not fetch.
            self.close()
        return answer if len(answer) == 3 and answer[2].isdecimal() else None

    def content(self, size: int) -> bytes | None:
        assert self._process and self._process.stdout
        content = self._process.stdout.read(size + 1)
        return content[:-1] if len(content) > size else None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None
        self.expected.extendleft(reversed(self._requested))
        self._requested.clear()


class Objects:
    """Blobs from the project's repository. Nothing is fetched: a blob that a partial clone lacks is None."""

    def __init__(self, folder: Path) -> None:
        self._sizes, self._contents = _CatFile(folder, "--batch-check"), _CatFile(folder, "--batch")

    def prefetch(self, blobs: Iterable[str]) -> None:
        """Prefetch blobs. The caller must read exactly these, in this order."""
        self._contents.expected += blobs

    def size(self, blob: str) -> int | None:
        return self._sizes.size(blob)

    def find(self, commit: str, path: str) -> str | None:
        """Return the id of a file's blob in a commit."""
        header = self._sizes.header(f"{commit}:{path}") if path.isprintable() else None
        return header[0] if header and header[1] == "blob" else None

    def read(self, blob: str, limit: float = math.inf) -> bytes | None:
        """Return None if the blob is missing or larger than the limit."""
        if (size := self._contents.size(blob)) is None:
            return None
        if size > limit:
            self._contents.close()
            return None
        return self._contents.content(size)

    def close(self) -> None:
        self._sizes.close()
        self._contents.close()

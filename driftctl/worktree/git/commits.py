"""Reading the project's own history."""

import math
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from driftctl.model.steps import EXECUTABLE, LINK, REGULAR, Entry
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode

_ASKED_AHEAD = 25
"""Twice this many names must fit in any pipe, or asking could block."""


@dataclass(frozen=True)
class Commit:
    id: str
    time: float
    author: str
    subject: str


def top_level(folder: Path) -> Path:
    """The top of the work tree, or the repository itself if it is bare."""
    found = git.ask(folder, "rev-parse", "--show-toplevel") or git.ask(folder, "rev-parse", "--absolute-git-dir")
    if not found:
        raise DriftError(f"{folder} is not in a git repository. Name one with --repo.")
    return Path(found).resolve()


def first_parents(folder: Path, revisions: str, limit: int) -> list[Commit]:
    """The latest commits of a range, oldest first. A limit of 0 is none."""
    if revisions == "HEAD" and not git.ask(folder, "rev-parse", "--verify", "HEAD"):
        return []
    limit = min(limit, 2**31 - 1)  # git counts in 32 bits.
    options = ["--first-parent", "--encoding=UTF-8", "-z", "--format=%H%x00%ct%x00%an%x00%s"]
    output = git.run(folder, "log", *options, *([f"-{limit}"] if limit else []), "--end-of-options", revisions, "--")
    parts = git.fields(output)
    rows = zip(*(parts[n::4] for n in range(4)), strict=True)
    return [Commit(name, float(time or 0), author, subject) for name, time, author, subject in rows][::-1]


def entry_of(mode: str, blob: str) -> Entry | None:
    """None for an absent file and for a submodule. Old repositories have modes such as 100664."""
    bits = int(mode, 8)
    if bits >> 12 == REGULAR >> 12:
        return Entry(blob, EXECUTABLE if bits & 0o100 else REGULAR)
    return Entry(blob, LINK) if bits == LINK else None


def files_at(folder: Path, commit: str) -> dict[str, Entry]:
    found = {}
    for row in git.fields(git.run(folder, "ls-tree", "-rz", "--full-tree", commit)):
        facts, _, path = row.partition("\t")
        mode, _, blob = facts.split()
        if entry := entry_of(mode, blob):
            found[path] = entry
    return found


def edits_along(folder: Path, commits: Sequence[str]) -> Iterator[Mapping[str, Entry | None]]:
    """For each commit, what differs from the one before it in the list. For the first, everything."""
    yield files_at(folder, commits[0])
    pairs = "".join(f"{commit} {parent}\n" for parent, commit in pairwise(commits))
    output = git.run(folder, "diff-tree", "--stdin", "-r", "-z", "--always", "--no-renames", stdin=pairs.encode())
    parts = iter(git.fields(output))
    edits: dict[str, Entry | None] | None = None
    for part in parts:
        if part.startswith(":") and edits is not None:
            _, mode, _, blob, _ = part.split()
            edits[next(parts)] = entry_of(mode, blob)
        else:
            if edits is not None:
                yield edits
            edits = {}
    if edits is not None:
        yield edits


class _Reader:
    """One `git cat-file`. It is asked ahead for the blobs that are expected, so that it works while the caller does."""

    def __init__(self, folder: Path, mode: str) -> None:
        self._start = partial(git.start, folder, "cat-file", mode, errors=subprocess.DEVNULL)
        self._process: subprocess.Popen[bytes] | None = None
        self._asked: deque[str] = deque()
        self.expected: deque[str] = deque()

    def header(self, blob: str) -> int | None:
        if blob != next(chain(self._asked, self.expected), None):
            if self._asked:
                self.close()
            self.expected.appendleft(blob)
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        if len(self._asked) < _ASKED_AHEAD:
            batch = [self.expected.popleft() for _ in range(min(_ASKED_AHEAD, len(self.expected)))]
            self._asked += batch
            with suppress(BrokenPipeError):
                process.stdin.write("".join(f"{it}\n" for it in batch).encode())
                process.stdin.flush()
        self._asked.popleft()
        answer = decode(process.stdout.readline()).split()
        if not answer:  # Some versions of git die on a blob that they may not fetch.
            self.close()
        return int(answer[2]) if len(answer) == 3 else None

    def content(self, size: int) -> bytes | None:
        assert self._process and self._process.stdout
        content = self._process.stdout.read(size + 1)
        return content[:-1] if len(content) > size else None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None
        self.expected.extendleft(reversed(self._asked))
        self._asked.clear()


class Objects:
    """Blobs from the project's repository. Nothing is fetched: what a partial clone lacks is None."""

    def __init__(self, folder: Path) -> None:
        self._sizes, self._contents = _Reader(folder, "--batch-check"), _Reader(folder, "--batch")

    def expect(self, blobs: Iterable[str]) -> None:
        """Exactly these will be read, in this order."""
        self._contents.expected += blobs

    def size(self, blob: str) -> int | None:
        return self._sizes.header(blob)

    def read(self, blob: str, limit: float = math.inf) -> bytes | None:
        """None too for one that is larger than the limit."""
        if (size := self._contents.header(blob)) is None:
            return None
        if size > limit:
            self._contents.close()
            return None
        return self._contents.content(size)

    def close(self) -> None:
        self._sizes.close()
        self._contents.close()

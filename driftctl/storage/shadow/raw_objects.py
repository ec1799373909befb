"""Reading a shadow repository that may be damaged. Nothing here trusts a name, or can hang on a file cut short."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import ObjectType

from driftctl.model.steps import BASELINE, Step
from driftctl.storage.shadow.commit_message import parse_step

BRANCH = "refs/heads/steps"
_NAME = re.compile(r"[0-9a-f]{40}")
_COMMIT = re.compile(rb"tree (\w{40})\n(?:parent (\w{40})\n)?.*?\n\n(.*)", re.DOTALL)
_UNREADABLE = (KeyError, ValueError, OSError, MemoryError, pygit2.GitError)


class Object(NamedTuple):
    kind: str
    content: bytes

    @property
    def header(self) -> bytes:
        return b"%s %d\0" % (self.kind.encode(), len(self.content))

    @property
    def name(self) -> str:
        return hashlib.sha1(self.header + self.content, usedforsecurity=False).hexdigest()


class StepCommit(NamedTuple):
    name: str
    tree: str
    parent: str | None
    step: Step


def loose_objects(repository: Path) -> Iterator[tuple[str, str]]:
    """The name and file of each."""
    for prefix in (f"{n:02x}" for n in range(256)):
        folder = f"{repository}/objects/{prefix}"
        with suppress(FileNotFoundError, NotADirectoryError):
            yield from ((prefix + it, f"{folder}/{it}") for it in os.listdir(folder) if _NAME.fullmatch(prefix + it))


def read_branch(repository: Path) -> str | None:
    """None if it is missing or makes no sense."""
    try:
        text = (repository / BRANCH).read_text("latin-1").strip()
    except OSError:
        try:
            rows = (repository / "packed-refs").read_text("latin-1").splitlines()
        except OSError:
            return None
        text = next((row[:40] for row in rows if row.endswith(f" {BRANCH}")), "")
    return text if _NAME.fullmatch(text) else None


def holds_later_steps(repository: Path) -> bool:
    """Whether it has a commit of any step but the first. That one may be left from a snapshot that was killed."""
    return any(commit.step.number > BASELINE for commit in Objects(repository).commits())


class Objects:
    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self._packed = self._open_packs()

    def read(self, name: str) -> Object | None:
        """None if it is missing or damaged. As for every other reader, a loose copy hides a packed one."""
        try:
            with open(self.file_of(name), "rb") as file:
                header, _, content = zlib.decompress(file.read()).partition(b"\0")
        except FileNotFoundError:
            return self.read_packed(name)
        except (OSError, zlib.error):
            return None
        found = Object(header.partition(b" ")[0].decode("latin-1"), content)
        return found if found.header == header + b"\0" and found.name == name else None

    def read_packed(self, name: str) -> Object | None:
        try:
            kind, content = self._packed.read(name)
            found = Object(ObjectType(kind).name.lower(), content)
        except _UNREADABLE:
            return None
        return found if found.name == name else None

    def packed_names(self) -> list[str]:
        names: list[str] = []
        with suppress(*_UNREADABLE):
            names.extend(map(str, self._packed))
        return names

    def commit(self, name: str) -> StepCommit | None:
        found = self.read(name)
        if not found or found.kind != "commit" or not (parts := _COMMIT.fullmatch(found.content)):
            return None
        try:
            step = parse_step(parts[3].decode())
        except (ValueError, KeyError, TypeError):
            return None
        return StepCommit(name, parts[1].decode(), parts[2].decode() if parts[2] else None, step)

    def commits(self) -> Iterator[StepCommit]:
        """Every step's commit that can be read, on the branch or not."""
        names = {name for name, file in loose_objects(self.repository) if _starts_as_commit(file)}
        for name in self.packed_names():
            with suppress(*_UNREADABLE):
                if self._packed.read_header(name)[0] == ObjectType.COMMIT:
                    names.add(name)
        return filter(None, map(self.commit, sorted(names)))

    def file_of(self, name: str) -> str:
        return f"{self.repository}/objects/{name[:2]}/{name[2:]}"

    def _open_packs(self) -> pygit2.Odb:
        """With no backend for loose objects, which is the one that spins."""
        packed = pygit2.Odb()
        with suppress(*_UNREADABLE):
            packed.add_backend(pygit2.OdbBackendPack(str(self.repository / "objects")), 1)
        return packed


def _starts_as_commit(file: str) -> bool:
    try:
        with open(file, "rb") as opened:
            return zlib.decompressobj().decompress(opened.read(512), 7) == b"commit "
    except (OSError, zlib.error):
        return False

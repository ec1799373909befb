"""git's object format, and a reader for a repository that may be too damaged for libgit2 to open."""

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
from driftctl.system.paths import decode

BRANCH = "refs/heads/steps"
OBJECT_ID = re.compile(r"[0-9a-f]{40}")
COMMIT = re.compile(r"tree (?P<tree>\w{40})\n(?:parent (?P<parent>\w{40})\n)?.*?\n\n(?P<message>.*)", re.DOTALL)
TREE_ROW = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
READ_ERRORS = (KeyError, ValueError, OSError, MemoryError, pygit2.GitError)


class Object(NamedTuple):
    kind: str
    content: bytes

    @property
    def header(self) -> bytes:
        return b"%s %d\0" % (self.kind.encode(), len(self.content))

    @property
    def name(self) -> str:
        digest = hashlib.sha1(self.header, usedforsecurity=False)
        digest.update(self.content)
        return digest.hexdigest()


class StepCommit(NamedTuple):
    name: str
    tree: str
    parent: str | None
    step: Step


def loose_objects(repository: Path) -> Iterator[tuple[str, str]]:
    """Yield the id and the file of each loose object."""
    for prefix in (f"{n:02x}" for n in range(256)):
        folder = f"{repository}/objects/{prefix}"
        with suppress(FileNotFoundError, NotADirectoryError):
            names = (prefix + it for it in os.listdir(folder))
            yield from ((name, f"{folder}/{name[2:]}") for name in names if OBJECT_ID.fullmatch(name))


def read_branch(repository: Path) -> str | None:
    """Return the commit that the branch points to, or None if the ref is missing or corrupt."""
    try:
        text = (repository / BRANCH).read_text("latin-1").strip()
    except OSError:
        try:
            rows = (repository / "packed-refs").read_text("latin-1").splitlines()
        except OSError:
            return None
        text = next((row[:40] for row in rows if row.endswith(f" {BRANCH}")), "")
    return text if OBJECT_ID.fullmatch(text) else None


def has_later_steps(repository: Path) -> bool:
    """Return whether any step after the baseline has a commit. A killed first snapshot can leave the baseline's."""
    return any(commit.step.number > BASELINE for commit in Objects(repository).commits())


def is_replay(repository: Path) -> bool:
    """Return whether the steps were replayed. Only a replay records subjects, and its baseline always has one."""
    return any(commit.step.subject is not None for commit in Objects(repository).commits())


class Objects:
    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self._packed = pygit2.Odb()
        with suppress(*READ_ERRORS):
            self._packed.add_backend(pygit2.OdbBackendPack(str(repository / "objects")), 1)

    def read(self, name: str) -> Object | None:
        """Return None if the object is missing or damaged. A damaged loose copy hides a good packed one."""
        try:
            with open(self.file_of(name), "rb") as file:
                header, _, content = zlib.decompress(file.read()).partition(b"\0")
        except FileNotFoundError:
            return self._read_packed(name)
        except (OSError, zlib.error):
            return None
        found = Object(header.partition(b" ")[0].decode("latin-1"), content)
        return found if found.header == header + b"\0" and found.name == name else None

    def _read_packed(self, name: str) -> Object | None:
        try:
            kind, content = self._packed.read(name)
            found = Object(ObjectType(kind).name.lower(), content)
        except READ_ERRORS:
            return None
        return found if found.name == name else None

    def packed_names(self) -> list[str]:
        names: list[str] = []
        with suppress(*READ_ERRORS):
            names.extend(map(str, self._packed))
        return names

    def commit(self, name: str) -> StepCommit | None:
        found = self.read(name)
        if found and found.kind == "commit" and (commit := COMMIT.fullmatch(decode(found.content))):
            with suppress(ValueError, KeyError, TypeError):
                return StepCommit(name, commit["tree"], commit["parent"], parse_step(commit["message"]))
        return None

    def commits(self) -> Iterator[StepCommit]:
        """Yield every readable step commit, whether or not it is on the branch."""
        names = {name for name, file in loose_objects(self.repository) if _has_commit_header(file)}
        for name in self.packed_names():
            with suppress(*READ_ERRORS):
                if self._packed.read_header(name)[0] == ObjectType.COMMIT:
                    names.add(name)
        return filter(None, map(self.commit, sorted(names)))

    def file_of(self, name: str) -> str:
        return f"{self.repository}/objects/{name[:2]}/{name[2:]}"


def _has_commit_header(file: str) -> bool:
    with suppress(OSError, zlib.error), open(file, "rb") as opened:
        return zlib.decompressobj().decompress(opened.read(512), 7) == b"commit "
    return False

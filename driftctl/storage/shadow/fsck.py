"""Finding what is damaged in a shadow repository, and which steps and files that reaches."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from driftctl.model.steps import BASELINE
from driftctl.storage.shadow.raw_objects import BRANCH, Objects, StepCommit, loose_objects, read_branch
from driftctl.system.paths import decode

_TREE_ROW = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_DIGEST = 20


@dataclass
class DamagedObject:
    """An object that a step needs, and that cannot be read."""

    kind: str = ""
    steps: set[int] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)


class Inspection:
    def __init__(self, repository: Path, known: Collection[str], progress: Callable[[int, int], None]) -> None:
        """Where the way back from the branch is broken, it goes on from a stray commit. `known` ones are preferred."""
        self.objects = Objects(repository)
        self.branch = read_branch(repository)
        self.has_branch_file = (repository / BRANCH).exists()
        self.wounds: dict[str, DamagedObject] = defaultdict(DamagedObject)
        self._known = known
        self._below: dict[str, tuple[tuple[str, str, str], ...]] = {}
        self.commits = self._history()
        for done, commit in enumerate(self.commits, 1):
            for kind, name, path in self._damage_in("tree", commit.tree):
                self._note(kind, name, commit.step.number).paths.add(path)
            progress(done, len(self.commits))

    @property
    def count(self) -> int:
        return len(self.commits) + len(self._below)

    @property
    def is_tip_lost(self) -> bool:
        """The branch names a commit that cannot be read, and nothing says that the last one found is the last made."""
        is_vouched_for = bool(self.commits) and self.commits[-1].name in self._known
        return bool(self.branch) and not self.objects.commit(self.branch or "") and not is_vouched_for

    def damaged_loose(self) -> list[str]:
        """Needed by a step or not. One that is left would be taken for the real thing when it is next stored."""
        unchecked = (
            it for it, _ in loose_objects(self.objects.repository) if it not in self._below or it in self.wounds
        )
        return [name for name in unchecked if not self.objects.read(name)]

    def _history(self) -> list[StepCommit]:
        """Oldest first."""
        commit = self.objects.commit(self.branch) if self.branch else None
        if not commit or any(self._is_after(name, commit) for name in self._known):
            commit = self._stray_before(math.inf)
            if commit and commit.step.number == BASELINE and not (self.branch or self.has_branch_file or self._known):
                return []  # A first snapshot was killed before its step was made.
        found = []
        while commit:
            found.append(commit)
            parent, previous = commit.parent, commit.step.previous
            if not (commit := self.objects.commit(parent) if parent else None) and parent:
                self._note("commit", parent, previous)
                commit = self._stray_before(previous)
        return found[::-1]

    def _is_after(self, name: str, tip: StepCommit) -> bool:
        return bool((commit := self.objects.commit(name)) and commit.parent == tip.name)

    def _stray_before(self, number: float) -> StepCommit | None:
        earlier = (it for it in self._strays if it.step.number < number)
        return max(earlier, key=lambda it: (it.step.number, it.name in self._known, it.step.time), default=None)

    @cached_property
    def _strays(self) -> list[StepCommit]:
        return list(self.objects.commits())

    def _damage_in(self, kind: str, name: str) -> tuple[tuple[str, str, str], ...]:
        """The kind, name and path of each object at or below this one that cannot be read. A folder ends in a slash."""
        if name not in self._below:
            found = self.objects.read(name)
            damage = [] if found and found.kind == kind else [(kind, name, "")]
            for mode, entry, raw in _TREE_ROW.findall(found.content) if found and not damage and kind == "tree" else ():
                inner, slash = ("tree", "/") if mode == b"40000" else ("blob", "")
                for hurt, which, path in self._damage_in(inner, raw.hex()):
                    damage.append((hurt, which, f"{decode(entry)}{slash}{path}"))
            self._below[name] = tuple(damage)
        return self._below[name]

    def _note(self, kind: str, name: str, step: int) -> DamagedObject:
        wound = self.wounds[name]
        wound.kind = kind
        wound.steps.add(step)
        return wound


def damaged_packs(repository: Path) -> list[Path]:
    """A pack with no index is not among them: a process that is killed while adding or deleting one leaves that."""
    indexes = sorted((repository / "objects/pack").glob("pack-*.idx"))
    return [it.with_suffix(".pack") for it in indexes if not _is_whole(it.with_suffix(".pack"), it)]


def _is_whole(pack: Path, index: Path) -> bool:
    """Each ends in a digest of the rest of itself, and the index has the pack's just before its own."""
    try:
        return bool(digest := _checked_end(pack)[-_DIGEST:]) and _checked_end(index)[:_DIGEST] == digest
    except OSError:
        return False


def _checked_end(path: Path) -> bytes:
    """The last two digests' worth of bytes, or nothing if the file does not match the last."""
    digest = hashlib.sha1(usedforsecurity=False)
    tail = b""
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            tail += chunk
            digest.update(tail[: -2 * _DIGEST])
            tail = tail[-2 * _DIGEST :]
    digest.update(tail[:-_DIGEST])
    return tail if digest.digest() == tail[-_DIGEST:] else b""

"""Finding the damaged objects in a shadow repository, and the steps and files that they affect."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from driftctl.model.steps import BASELINE
from driftctl.storage.shadow.raw_objects import BRANCH, TREE_ROW, Objects, StepCommit, loose_objects, read_branch
from driftctl.system.paths import decode

_SHA1_SIZE = 20


@dataclass
class DamagedObject:
    """An object that a step needs, and that cannot be read."""

    kind: str = ""
    steps: set[int] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)


class Inspection:
    def __init__(self, repository: Path, known: Collection[str], progress: Callable[[int, int], None]) -> None:
        """Walk the history. Past a broken parent link, go on from an unreachable commit, preferring `known` ones."""
        self.objects = Objects(repository)
        self.branch = read_branch(repository)
        self.has_branch_file = (repository / BRANCH).exists()
        self.damaged: dict[str, DamagedObject] = defaultdict(DamagedObject)
        self._known = known
        self._damage_by_object: dict[str, tuple[tuple[str, str, str], ...]] = {}
        self.commits = self._history()
        for done, commit in enumerate(self.commits, 1):
            for kind, name, path in self._damage_in("tree", commit.tree):
                self._record_damage(kind, name, commit.step.number).paths.add(path)
            progress(done, len(self.commits))

    @property
    def count(self) -> int:
        return len(self.commits) + len(self._damage_by_object)

    @property
    def is_tip_lost(self) -> bool:
        """Return whether the branch's commit is unreadable, and the index does not know the newest commit found."""
        is_indexed = bool(self.commits) and self.commits[-1].name in self._known
        return bool(self.branch) and not self.objects.commit(self.branch or "") and not is_indexed

    def damaged_loose(self) -> list[str]:
        """Return all damaged loose objects, even unreachable ones: a later write would take one for a good copy."""
        verified = self._damage_by_object.keys() - self.damaged.keys()
        names = (name for name, _ in loose_objects(self.objects.repository))
        return [name for name in names if name not in verified and not self.objects.read(name)]

    def _history(self) -> list[StepCommit]:
        """Return the step commits, oldest first."""
        commit = self.objects.commit(self.branch) if self.branch else None
        if not commit or any(self._is_child(name, commit) for name in self._known):
            commit = self._latest_commit_before(math.inf)
            if commit and commit.step.number == BASELINE and not (self.branch or self.has_branch_file or self._known):
                return []  # A first snapshot was killed before it published its step.
        found = []
        while commit:
            found.append(commit)
            parent, previous = commit.parent, commit.step.previous
            if not (commit := self.objects.commit(parent) if parent else None) and parent:
                self._record_damage("commit", parent, previous)
                commit = self._latest_commit_before(previous)
        return found[::-1]

    def _is_child(self, name: str, tip: StepCommit) -> bool:
        return bool((commit := self.objects.commit(name)) and commit.parent == tip.name)

    def _latest_commit_before(self, number: float) -> StepCommit | None:
        earlier = (it for it in self._all_commits if it.step.number < number)
        return max(earlier, key=lambda it: (it.step.number, it.name in self._known, it.step.time), default=None)

    @cached_property
    def _all_commits(self) -> list[StepCommit]:
        return list(self.objects.commits())

    def _damage_in(self, kind: str, name: str) -> tuple[tuple[str, str, str], ...]:
        """Return the kind, id and path of each unreadable object at or below this one. A folder ends in a slash."""
        if name not in self._damage_by_object:
            found = self.objects.read(name)
            damage = [] if found and found.kind == kind else [(kind, name, "")]
            if found and not damage and kind == "tree":
                for mode, entry, raw_id in TREE_ROW.findall(found.content):
                    child_kind, slash = ("tree", "/") if mode == b"40000" else ("blob", "")
                    for bad_kind, bad_name, path in self._damage_in(child_kind, raw_id.hex()):
                        damage.append((bad_kind, bad_name, f"{decode(entry)}{slash}{path}"))
            self._damage_by_object[name] = tuple(damage)
        return self._damage_by_object[name]

    def _record_damage(self, kind: str, name: str, step: int) -> DamagedObject:
        damaged = self.damaged[name]
        damaged.kind = kind
        damaged.steps.add(step)
        return damaged


def damaged_packs(repository: Path) -> list[Path]:
    """Return the packs that fail a checksum. One with no index is not damage: a killed process can leave it."""
    indexes = sorted((repository / "objects/pack").glob("pack-*.idx"))
    return [it.with_suffix(".pack") for it in indexes if not _is_intact(it.with_suffix(".pack"), it)]


def _is_intact(pack: Path, index: Path) -> bool:
    """Check the SHA-1 at the end of each file. The index repeats the pack's just before its own."""
    with suppress(OSError):
        digest = _verified_trailer(pack)[-_SHA1_SIZE:]
        return bool(digest) and _verified_trailer(index)[:_SHA1_SIZE] == digest
    return False


def _verified_trailer(path: Path) -> bytes:
    """Return the file's last 40 bytes, or nothing if the last 20 are not the SHA-1 of the rest."""
    digest = hashlib.sha1(usedforsecurity=False)
    tail = b""
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            tail += chunk
            digest.update(tail[: -2 * _SHA1_SIZE])
            tail = tail[-2 * _SHA1_SIZE :]
    digest.update(tail[:-_SHA1_SIZE])
    return tail if digest.digest() == tail[-_SHA1_SIZE:] else b""

"""Reading a whole store to find damage. Nothing is changed, and snapshots can go on meanwhile."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from driftctl.project.project import nothing_recorded
from driftctl.storage import layout
from driftctl.storage.database import Database, integrity_error, is_blank
from driftctl.storage.index.steps import StepTable
from driftctl.storage.layout import ANALYSIS, INDEX, JOURNAL, MANIFEST, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow.fsck import Inspection, damaged_packs
from driftctl.storage.shadow.raw_objects import read_branch
from driftctl.storage.shadow.salvage import is_valid_repository
from driftctl.system.errors import DamagedManifest, DatabaseFailure
from driftctl.system.reporter import Reporter


class Part(StrEnum):
    MANIFEST = "manifest"
    REPOSITORY = "repository"
    BRANCH = "branch"
    PACK = "pack"
    OBJECT = "object"
    JOURNAL = "journal"
    INDEX = "index"


@dataclass(frozen=True)
class Damage:
    part: Part
    name: str
    """An object's id, or a file of the store."""
    problem: str
    steps: Sequence[int] = ()
    paths: Sequence[str] = ()
    """A folder ends in a slash."""


@dataclass(frozen=True)
class Verification:
    steps: int
    objects: int
    damage: Sequence[Damage]


def verify(location: Location, timeout: float, reporter: Reporter) -> Verification:
    require_store(location)
    with layout.locked(location.store, timeout, layout.MAINTENANCE_LOCK):
        return find_damage(location.store, reporter)


def require_store(location: Location) -> None:
    store_dir = location.store
    # A first snapshot that was refused leaves a folder with neither a manifest nor a step.
    if not (layout.is_store(store_dir) and ((store_dir / MANIFEST).exists() or read_branch(store_dir / SHADOW))):
        raise nothing_recorded(location)


def find_damage(store_dir: Path, reporter: Reporter) -> Verification:
    # The index is read first, so a step that is recorded meanwhile cannot make the branch look as if it were behind.
    databases = list(_database_damage(store_dir))
    known = indexed_commits(store_dir)
    inspection = inspect_objects(store_dir, known, reporter)
    damage = [*_layout_damage(store_dir), *_branch_damage(inspection, known), *_object_damage(store_dir, inspection)]
    damage += databases
    if inspection.commits and is_blank(store_dir / JOURNAL):
        damage.append(Damage(Part.JOURNAL, JOURNAL, "missing or empty"))
    return Verification(len(inspection.commits), inspection.count, damage)


def inspect_objects(store_dir: Path, known: Mapping[int, str], reporter: Reporter) -> Inspection:
    return Inspection(store_dir / SHADOW, set(known.values()), lambda *it: reporter.progress("Checking steps", *it))


def indexed_commits(store_dir: Path) -> dict[int, str]:
    """Return each step's commit, as far as the index can be read."""
    if (store_dir / INDEX).exists():
        with suppress(DatabaseFailure, ValueError), closing(Database(store_dir / INDEX, durable=False)) as db:
            step_table = StepTable(db)
            return {step: commit for step in step_table.numbers() if (commit := step_table.commit(step))}
    return {}


def _layout_damage(store_dir: Path) -> Iterator[Damage]:
    try:
        if not layout.read_manifest(store_dir):
            yield Damage(Part.MANIFEST, MANIFEST, "missing")
    except DamagedManifest:
        yield Damage(Part.MANIFEST, MANIFEST, "corrupt")
    if not is_valid_repository(store_dir / SHADOW):
        yield Damage(Part.REPOSITORY, SHADOW, "corrupt" if (store_dir / SHADOW).exists() else "missing")


def _branch_damage(inspection: Inspection, known: Mapping[int, str]) -> Iterator[Damage]:
    commits, branch = inspection.commits, inspection.branch
    name = "the branch of steps"
    if commits and commits[-1].name == branch:
        return
    if branch and not inspection.objects.commit(branch):
        steps = [step for step, commit in known.items() if commit == branch]
        yield Damage(Part.BRANCH, name, "its last commit is corrupt or missing", steps)
    elif branch:
        yield Damage(Part.BRANCH, name, f"short of step {commits[-1].step.number}")
    elif inspection.has_branch_file or known or commits:
        yield Damage(Part.BRANCH, name, "corrupt" if inspection.has_branch_file else "missing")


def _object_damage(store_dir: Path, inspection: Inspection) -> Iterator[Damage]:
    for pack in damaged_packs(store_dir / SHADOW):
        yield Damage(Part.PACK, pack.name, "corrupt" if pack.exists() else "missing")
    packed = set(inspection.objects.packed_names()) if inspection.damaged else set()
    for name, damaged in sorted(inspection.damaged.items(), key=lambda it: (sorted(it[1].paths), min(it[1].steps))):
        exists = name in packed or os.path.exists(inspection.objects.file_of(name))
        problem = "corrupt" if exists else "missing"
        yield Damage(Part.OBJECT, name, problem, sorted(damaged.steps), sorted(it or "./" for it in damaged.paths))
    for name in inspection.damaged_loose():
        if name not in inspection.damaged and name != inspection.branch:
            yield Damage(Part.OBJECT, name, "corrupt")


def _database_damage(store_dir: Path) -> Iterator[Damage]:
    for part, name in ((Part.JOURNAL, JOURNAL), (Part.INDEX, INDEX), (Part.INDEX, ANALYSIS)):
        if (store_dir / name).exists() and (error := integrity_error(store_dir / name)):
            yield Damage(part, name, f"corrupt ({error})")

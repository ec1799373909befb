"""Reading all of a store, to find what is damaged. It changes nothing, and snapshots go on meanwhile."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from driftctl.storage import layout
from driftctl.storage.database import Database, fault_in, is_blank
from driftctl.storage.index.steps import StepTable
from driftctl.storage.layout import INDEX, JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow.fsck import Inspection, damaged_packs
from driftctl.storage.shadow.raw_objects import read_branch
from driftctl.storage.shadow.salvage import is_valid_repository
from driftctl.system.errors import DamagedManifest, DatabaseFailure, DriftError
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
    refuse_unless_store(location)
    with layout.locked(location.store, timeout, layout.UPKEEP_LOCK):
        return examine(location.store, reporter)[0]


def refuse_unless_store(location: Location) -> None:
    folder = location.store
    # A first snapshot that was refused leaves a folder with neither a manifest nor a step.
    if not layout.is_store(folder) or not ((folder / layout.MANIFEST).exists() or read_branch(folder / SHADOW)):
        where = location.store if location.store_named else location.root
        raise DriftError(f"Nothing is recorded in {where} yet. Start with `driftctl snapshot`.")


def examine(folder: Path, reporter: Reporter) -> tuple[Verification, Inspection]:
    # The index is read first, so a step that is recorded meanwhile cannot make the branch look as if it were behind.
    databases = list(_in_databases(folder))
    known = indexed_commits(folder)
    inspection = inspect(folder, known, reporter)
    damage = [*_in_frame(folder), *_in_branch(inspection, known), *_in_objects(folder, inspection), *databases]
    if inspection.commits and is_blank(folder / JOURNAL):
        damage.append(Damage(Part.JOURNAL, JOURNAL, "missing or empty"))
    return Verification(len(inspection.commits), inspection.count, damage), inspection


def inspect(folder: Path, known: Mapping[int, str], reporter: Reporter) -> Inspection:
    return Inspection(folder / SHADOW, set(known.values()), lambda *it: reporter.progress("Checking steps", *it))


def indexed_commits(folder: Path) -> dict[int, str]:
    """By step, as far as the index can tell."""
    if (folder / INDEX).exists():
        with suppress(DatabaseFailure, ValueError), closing(Database(folder / INDEX, durable=False)) as db:
            step_table = StepTable(db)
            return {step: commit for step in step_table.numbers() if (commit := step_table.commit(step))}
    return {}


def _in_frame(folder: Path) -> Iterator[Damage]:
    try:
        if not layout.read_manifest(folder):
            yield Damage(Part.MANIFEST, layout.MANIFEST, "missing")
    except DamagedManifest:
        yield Damage(Part.MANIFEST, layout.MANIFEST, "corrupt")
    if not is_valid_repository(folder / SHADOW):
        yield Damage(Part.REPOSITORY, SHADOW, "corrupt" if (folder / SHADOW).exists() else "missing")


def _in_branch(inspection: Inspection, known: Mapping[int, str]) -> Iterator[Damage]:
    commits, branch = inspection.commits, inspection.branch
    if commits and commits[-1].name == branch:
        return
    if branch and not inspection.objects.commit(branch):
        step = next((step for step, commit in known.items() if commit == branch), None)
        yield Damage(
            Part.BRANCH, "the branch of steps", "its last commit is corrupt or missing", [step] if step else []
        )
    elif branch:
        yield Damage(Part.BRANCH, "the branch of steps", f"short of step {commits[-1].step.number}")
    elif inspection.has_branch_file or known or commits:
        yield Damage(Part.BRANCH, "the branch of steps", "corrupt" if inspection.has_branch_file else "missing")


def _in_objects(folder: Path, inspection: Inspection) -> Iterator[Damage]:
    for pack in damaged_packs(folder / SHADOW):
        yield Damage(Part.PACK, pack.name, "corrupt" if pack.exists() else "missing")
    packed = set(inspection.objects.packed_names()) if inspection.wounds else set()
    for name, wound in sorted(inspection.wounds.items(), key=lambda it: (sorted(it[1].paths), min(it[1].steps))):
        is_there = name in packed or os.path.exists(inspection.objects.file_of(name))
        problem = "corrupt" if is_there else "missing"
        yield Damage(Part.OBJECT, name, problem, sorted(wound.steps), sorted(it or "./" for it in wound.paths))
    for name in inspection.damaged_loose():
        if name not in inspection.wounds and name != inspection.branch:
            yield Damage(Part.OBJECT, name, "corrupt")


def _in_databases(folder: Path) -> Iterator[Damage]:
    for part, name in ((Part.JOURNAL, JOURNAL), (Part.INDEX, INDEX)):
        if (folder / name).exists() and (fault := fault_in(folder / name)):
            yield Damage(part, name, f"corrupt ({fault})")

"""Repairing a store from its own index and from the project. An object is accepted only if its hash matches."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.config.settings import Settings
from driftctl.maintenance.rebuild_branch import rebuild_branch, steps_from_index
from driftctl.maintenance.rewrite import scratch_dir
from driftctl.maintenance.verify import Damage, Part, find_damage, indexed_commits, inspect_objects, require_store
from driftctl.project.change_detector import lister_for
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.database import copy_readable_rows, discard, is_blank
from driftctl.storage.index.index import discard_index
from driftctl.storage.journal.journal import Journal
from driftctl.storage.journal.migrations import link_prompts
from driftctl.storage.layout import JOURNAL, LOST, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import salvage
from driftctl.storage.shadow.fsck import DamagedObject, damaged_packs
from driftctl.storage.shadow.raw_objects import Object, is_replay
from driftctl.storage.shadow.repack import delete
from driftctl.storage.shadow.usage import packs_in
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.worktree import stat_cache
from driftctl.worktree.git import commits
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.scanner import read_file


@dataclass(frozen=True)
class Repair:
    repaired: Sequence[Damage] = ()
    lost: Sequence[Damage] = ()
    """File versions that could not be found anywhere. Their steps are kept."""
    lost_steps: Sequence[int] = ()
    """Steps that could not be rebuilt. They now count as pruned."""
    set_aside: Sequence[Path] = ()


def repair(location: Location, settings: Settings, reporter: Reporter) -> Repair:
    require_store(location)
    store_dir = location.store
    with scratch_dir(store_dir, settings.limits_lock_wait) as scratch:
        if not (found := find_damage(store_dir, reporter).damage):
            (store_dir / LOST).unlink(missing_ok=True)
            return Repair()
        parts = {it.part for it in found}
        before = set(store_dir.glob("*.damaged-*"))
        lost_steps: list[int] = []
        with layout.locked(store_dir, settings.limits_lock_wait):
            if Part.MANIFEST in parts:
                layout.write_manifest(store_dir, layout.Manifest(location.root, is_replay(store_dir / SHADOW)))
            if Part.REPOSITORY in parts:
                salvage.recreate_layout(store_dir / SHADOW, scratch)
            if Part.INDEX in parts:
                discard_index(store_dir)
            if Part.JOURNAL in parts:
                _rebuild_journal(store_dir / JOURNAL)
            if parts & {Part.REPOSITORY, Part.BRANCH, Part.PACK, Part.OBJECT}:
                lost_steps = _repair_history(location, scratch, settings, reporter)
            # Both may refer to objects that are gone, and the index has skipped the steps that it could not read.
            delete(store_dir / stat_cache.FILE_NAME)
            discard_index(store_dir)
        Project(location, settings, reporter).close()
        remaining = find_damage(store_dir, reporter).damage
        atomic_write.write_atomic(store_dir / LOST, "".join(f"{it.name}\n" for it in remaining).encode())
        for stale in (layout.GC_FAILED, *([] if remaining else [LOST])):
            (store_dir / stale).unlink(missing_ok=True)
        for pack in () if remaining or lost_steps else set(store_dir.glob("pack.damaged-*")) - before:
            pack.unlink()
    unrepaired = {it.name for it in remaining}
    repaired = [it for it in found if it.name not in unrepaired and not (it.steps and set(it.steps) <= set(lost_steps))]
    aside = sorted(it for it in set(store_dir.glob("*.damaged-*")) - before if it.suffix in (".db", ".pack"))
    return Repair(repaired, remaining, lost_steps, aside)


def _rebuild_journal(path: Path) -> None:
    kept = layout.damaged_journal_path(path.parent)
    discard(path, keep_as=None if is_blank(path) else kept)
    with closing(Journal(path).db) as fresh:
        if kept.exists():
            copy_readable_rows(kept, fresh)
            if fresh.row("SELECT 1 FROM requests") and not fresh.row("SELECT 1 FROM requests WHERE made_step NOT NULL"):
                link_prompts(fresh)  # The damaged journal had format 1.


def _repair_history(location: Location, scratch: Path, settings: Settings, reporter: Reporter) -> list[int]:
    store_dir, repository = location.store, location.store / SHADOW
    known = indexed_commits(store_dir)
    packs = damaged_packs(repository)
    unindexed = [it for it in packs_in(repository) if not it.with_suffix(".idx").exists()]
    salvage.salvage(repository, [*packs, *unindexed], scratch)
    for pack in packs:
        salvage.quarantine(pack, store_dir)
    inspection = inspect_objects(store_dir, known, reporter)
    for name in inspection.damaged_loose():
        os.unlink(inspection.objects.file_of(name))
    from_index = steps_from_index(store_dir, inspect_objects(store_dir, known, reporter))
    _recover_objects(location, known, settings.limits_file_size, reporter)
    lost_steps = rebuild_branch(repository, inspect_objects(store_dir, known, reporter), from_index)
    if from_index:  # The steps that were rebuilt from the index may lack further objects.
        _recover_objects(location, {}, settings.limits_file_size, reporter)
    return lost_steps


def _recover_objects(location: Location, known: Mapping[int, str], size_limit: int, reporter: Reporter) -> None:
    """Copy damaged objects back from the project. A recovered tree can reveal more damage, so this repeats."""
    while True:
        damaged = inspect_objects(location.store, known, reporter).damaged
        wanted = {name: it for name, it in damaged.items() if it.kind != "commit"}
        count = len(wanted)
        for found in _project_objects(location, wanted, size_limit) if wanted and location.root.is_dir() else ():
            if wanted.pop(found.name, None):
                salvage.put_object(location.store / SHADOW, found)
            if not wanted:
                break
        salvage.sync_objects(location.store / SHADOW)
        if len(wanted) == count:
            return


def _project_objects(location: Location, wanted: Mapping[str, DamagedObject], size_limit: int) -> Iterator[Object]:
    """Yield the files at the wanted objects' paths, then the project's git objects, then all of its files."""
    root = location.root
    yield from _read_blobs(root, {path for it in wanted.values() if it.kind == "blob" for path in it.paths}, size_limit)
    with closing(commits.Objects(root)) as objects:
        for name, damaged in list(wanted.items()):
            if (content := objects.read(name)) is not None:
                yield Object(damaged.kind, content)
    with suppress(DriftError):
        yield from _read_blobs(root, lister_for(location).list_all().paths, size_limit)


def _read_blobs(root: Path, paths: set[str], size_limit: int) -> Iterator[Object]:
    for path in sorted(paths):
        with suppress(OSError):
            status = os.lstat(file := bytes(on_disk(root, path)))
            if (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and status.st_size <= size_limit:
                yield Object("blob", read_file(file, status, size_limit))

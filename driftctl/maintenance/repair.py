"""Healing a store from its own index and from the project. An object is taken only if its hash is the one wanted."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.config.settings import Settings
from driftctl.maintenance.rebuild_branch import relink, steps_from_index
from driftctl.maintenance.rewrite import scratch_dir
from driftctl.maintenance.verify import Damage, Part, examine, indexed_commits, inspect, refuse_unless_store
from driftctl.project.change_detector import lister_for
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.database import copy_readable_rows, discard, is_blank
from driftctl.storage.journal.journal import Journal
from driftctl.storage.layout import INDEX, JOURNAL, LOST, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import salvage
from driftctl.storage.shadow.fsck import DamagedObject, Inspection, damaged_packs
from driftctl.storage.shadow.raw_objects import Object
from driftctl.storage.shadow.repack import delete, packs_in
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.worktree import stat_cache
from driftctl.worktree.git import commits
from driftctl.worktree.git.ls_files import on_disk
from driftctl.worktree.scanner import read_file


@dataclass(frozen=True)
class Repair:
    healed: Sequence[Damage] = ()
    lost: Sequence[Damage] = ()
    """Versions of files that are nowhere to be had. Their steps stay."""
    lost_steps: Sequence[int] = ()
    """Those of which too little was left. They now count as pruned."""
    set_aside: Sequence[Path] = ()


def repair(location: Location, settings: Settings, reporter: Reporter) -> Repair:
    refuse_unless_store(location)
    folder = location.store
    with scratch_dir(folder, settings.limits_lock_wait) as workshop:
        if not (found := examine(folder, reporter)[0].damage):
            (folder / LOST).unlink(missing_ok=True)
            return Repair()
        parts = {it.part for it in found}
        before = set(folder.glob("*.damaged-*"))
        lost_steps: list[int] = []
        with layout.locked(folder, settings.limits_lock_wait):
            if Part.MANIFEST in parts:
                layout.write_manifest(folder, layout.Manifest(location.root, folder.name.endswith("-replay")))
            if Part.REPOSITORY in parts:
                salvage.mend_frame(folder / SHADOW, workshop)
            if Part.INDEX in parts:
                discard(folder / INDEX)
            if Part.JOURNAL in parts:
                _renew_journal(folder / JOURNAL)
            if parts & {Part.REPOSITORY, Part.BRANCH, Part.PACK, Part.OBJECT}:
                lost_steps = _heal_history(location, workshop, settings, reporter)
            # Both may vouch for objects that are gone, and the index has passed over the steps that it could not read.
            delete(folder / stat_cache.FILE_NAME)
            discard(folder / INDEX)
        Project(location, settings, reporter).close()
        left = examine(folder, reporter)[0].damage
        atomic_write.write_atomic(folder / LOST, "".join(f"{it.name}\n" for it in left).encode())
        for stale in (layout.GC_FAILED, *([] if left else [LOST])):
            (folder / stale).unlink(missing_ok=True)
        for pack in () if left or lost_steps else set(folder.glob("pack.damaged-*")) - before:
            pack.unlink()
    unhealed = {it.name for it in left}
    healed = [it for it in found if it.name not in unhealed and not (it.steps and set(it.steps) <= set(lost_steps))]
    aside = sorted(it for it in set(folder.glob("*.damaged-*")) - before if it.suffix in (".db", ".pack"))
    return Repair(healed, left, lost_steps, aside)


def _renew_journal(path: Path) -> None:
    kept = layout.damaged_journal_path(path.parent)
    discard(path, keep_as=None if is_blank(path) else kept)
    with closing(Journal(path).db) as fresh:
        if kept.exists():
            copy_readable_rows(kept, fresh)


def _heal_history(location: Location, workshop: Path, settings: Settings, reporter: Reporter) -> list[int]:
    folder, repository = location.store, location.store / SHADOW
    known = indexed_commits(folder)
    packs = damaged_packs(repository)
    salvage.salvage(repository, [*packs, *(it for it in packs_in(repository) if not _has_index(it))], workshop)
    for pack in packs:
        salvage.set_aside(pack, folder)
    inspection = inspect(folder, known, reporter)
    for name in inspection.damaged_loose():
        os.unlink(inspection.objects.file_of(name))
    recollection = steps_from_index(folder, inspect(folder, known, reporter))
    supply = ObjectRecovery(location, settings)
    supply.heal_all(known, reporter)
    lost_steps = relink(repository, inspect(folder, known, reporter), recollection)
    if recollection:
        supply.heal_all({}, reporter)  # Steps that were made again from the index may need more.
    return lost_steps


def _has_index(pack: Path) -> bool:
    return pack.with_suffix(".idx").exists()


class ObjectRecovery:
    """The project: its files under the names that the store knows, its git objects, and then all of its files."""

    def __init__(self, location: Location, settings: Settings) -> None:
        self._location = location
        self._repository = location.store / SHADOW
        self._limit = settings.limits_file_size

    def heal_all(self, known: Mapping[int, str], reporter: Reporter) -> None:
        """A folder that is healed may show more damage below it."""
        while self._heal(inspect(self._location.store, known, reporter)):
            pass

    def _heal(self, inspection: Inspection) -> bool:
        wanted = {name: wound for name, wound in inspection.wounds.items() if wound.kind != "commit"}
        count = len(wanted)
        for found in self._offers(wanted) if wanted and self._location.root.is_dir() else ():
            if wanted.pop(found.name, None):
                salvage.put_object(self._repository, found)
            if not wanted:
                break
        salvage.sync_objects(self._repository)
        return len(wanted) < count

    def _offers(self, wanted: Mapping[str, DamagedObject]) -> Iterator[Object]:
        root = self._location.root
        yield from self._files({path for wound in wanted.values() if wound.kind == "blob" for path in wound.paths})
        with closing(commits.Objects(root)) as objects:
            for name, wound in list(wanted.items()):
                if (content := objects.read(name)) is not None:
                    yield Object(wound.kind, content)
        with suppress(DriftError):
            yield from self._files(lister_for(self._location).whole().paths)

    def _files(self, paths: set[str]) -> Iterator[Object]:
        for path in sorted(paths):
            file = bytes(on_disk(self._location.root, path))
            with suppress(OSError):
                status = os.lstat(file)
                if (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and status.st_size <= self._limit:
                    yield Object("blob", read_file(file, status, self._limit))

"""Garbage collection: pruning old steps, packing objects, and deciding when that is due."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.maintenance.retention import StepSquasher, expired_steps, is_worth_pruning
from driftctl.maintenance.rewrite import freeze_findings, repack, rewrite, scratch_dir
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.journal import cleanup
from driftctl.storage.layout import GC_FAILED, PACKED_SIZE, REWRITE_PENDING, SHADOW
from driftctl.storage.shadow import temp_packs, usage
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.errors import Busy, DriftError
from driftctl.worktree import stat_cache

_MAX_LOOSE, _MAX_PACKS = 3000, 20
_MIN_GROWTH = 16 << 20
_PACKS = f"{SHADOW}/objects/pack"
_RETRY_DELAY = 3600
"""Seconds before a failed `gc` is due again."""


@dataclass(frozen=True)
class GcResult:
    ran: bool
    pruned: int
    kept: int
    size_before: int
    size: int


def is_due(project: Project, objects: usage.Usage | None = None) -> bool:
    """Return whether `gc --auto` has work to do. `objects` saves measuring them again."""
    store_dir = project.location.store
    return bool(temp_packs.abandoned(store_dir / _PACKS)) or _needs_repack(project, objects or usage.measure(store_dir))


def _needs_repack(project: Project, objects: usage.Usage) -> bool:
    store_dir = project.location.store
    with suppress(FileNotFoundError):
        if time.time() - (store_dir / GC_FAILED).stat().st_mtime < _RETRY_DELAY:
            return False
    if objects.loose_objects > _MAX_LOOSE or objects.packs > _MAX_PACKS or _has_grown(store_dir, objects):
        return True
    return (store_dir / REWRITE_PENDING).exists() or is_worth_pruning(project)


def _has_grown(store_dir: Path, objects: usage.Usage) -> bool:
    """Growth counts from the size that packing last reached, so what it cannot shrink does not make it due again."""
    try:
        packed = int((store_dir / PACKED_SIZE).read_text())
    except (OSError, ValueError):
        packed = objects.pack_bytes  # The packs of a first snapshot hold one version of each file.
    return objects.total_bytes - packed > max(_MIN_GROWTH, packed // 2)


def hints(project: Project, objects: usage.Usage) -> list[str]:
    """Return advice for `status`."""
    with suppress(FileNotFoundError):
        reason = (project.location.store / GC_FAILED).read_text(errors="replace").partition("\n")[0]
        return [f"The last `driftctl store gc` failed. {reason}"]
    return ["`driftctl store gc` would make the store smaller."] if is_due(project, objects) else []


def collect_garbage(project: Project, *, auto: bool = False, dry_run: bool = False) -> GcResult:
    """Prune and pack. With `auto`, do only what is due, and nothing if other maintenance is running."""
    store_dir = project.location.store
    before, ran, pruned = layout.size_of(store_dir), False, 0
    if not dry_run and temp_packs.abandoned(store_dir / _PACKS):
        with project.locked():  # An older release holds this lock while it writes a pack, and no other.
            temp_packs.delete_abandoned(store_dir / _PACKS)
    if not auto or _needs_repack(project, usage.measure(store_dir)):
        if dry_run:
            pruned = len(_steps_to_prune(project, auto=auto))
            return GcResult(False, pruned, project.index.steps.count() - pruned, before, before)
        try:
            with scratch_dir(store_dir, 0 if auto else project.lock_timeout) as scratch:
                ran = True
                pruned = _prune_and_pack(project, scratch, auto=auto)
        except Busy:
            if ran or not auto:
                raise
    return GcResult(ran, pruned, project.index.steps.count(), before, layout.size_of(store_dir))


def _prune_and_pack(project: Project, scratch: Path, *, auto: bool) -> int:
    failure_file = project.location.store / GC_FAILED
    try:
        with project.locked():  # Another process may have pruned while this one waited.
            pass
        if expired := _steps_to_prune(project, auto=auto):
            _prune(project, scratch, expired)
        repack(project, scratch)
        for db in (project.journal.db, project.index.db, project.index.analysis):
            cleanup.truncate_wal(db)
    except (DriftError, OSError) as error:
        with suppress(OSError):
            failure_file.write_text(str(error), errors="replace")
        raise
    failure_file.unlink(missing_ok=True)
    return len(expired)


def _steps_to_prune(project: Project, *, auto: bool) -> list[int]:
    return expired_steps(project) if not auto or is_worth_pruning(project) else []


def _prune(project: Project, scratch: Path, expired: list[int]) -> None:
    store_dir, dropped, squasher = project.location.store, set(expired), StepSquasher()
    new_commits: dict[str, str] = {}

    def squash(target: Shadow, parent: str | None, number: int) -> str | None:
        if number in dropped:
            squasher.drop(project.step(number))
            return parent
        old = project.commit(number)
        new_commits[old] = target.write_commit(parent, target.write_tree(old, {}), squasher.keep(project.step(number)))
        return new_commits[old]

    def prune_journal() -> None:
        step_table = project.index.steps
        sessions = {step_table.session_of(step) for step in step_table.numbers() if step not in dropped}
        cleanup.prune(project.journal.db, expired, sessions, time.time() - project.settings.retention_age)
        cleanup.shrink(project.journal.db)

    freeze_findings(project)
    rewrite(project, scratch, squash, prune_journal)
    with project.locked():
        # The step holds the same files under another commit, so the next snapshot need not read them all again.
        if (cache := stat_cache.load(store_dir)) and (commit := new_commits.get(cache.commit)):
            cache.commit = commit
            cache.save(store_dir)

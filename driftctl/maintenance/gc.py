"""Keeping the store small: pruning and packing, and knowing when they are due."""

import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.maintenance.retention import Folding, expired_steps, is_worth_pruning
from driftctl.maintenance.rewrite import freeze_findings, repack, rewrite, scratch_dir
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.journal import cleanup
from driftctl.storage.layout import GC_FAILED, SHADOW, UNSWEPT
from driftctl.storage.shadow.repack import estimate_loose, packs_in
from driftctl.system.errors import Busy, DriftError
from driftctl.worktree import stat_cache

_MOST_LOOSE, _MOST_PACKS = 3000, 20
_RETRY = 3600
"""Seconds before a failed `gc` is due again."""


@dataclass(frozen=True)
class Collected:
    ran: bool
    pruned: int
    kept: int
    size_before: int
    size: int


def is_due(project: Project) -> bool:
    """It reads three small folders, and on a long history two commits."""
    with suppress(FileNotFoundError):
        if time.time() - (project.location.store / GC_FAILED).stat().st_mtime < _RETRY:
            return False
    return _is_untidy(project.location.store) or is_worth_pruning(project)


def hints(project: Project) -> list[str]:
    """Advice for `status`."""
    with suppress(FileNotFoundError):
        reason = (project.location.store / GC_FAILED).read_text(errors="replace").partition("\n")[0]
        return [f"The last `driftctl store gc` failed. {reason}"]
    return ["`driftctl store gc` would make the store smaller."] if is_due(project) else []


def collect(project: Project, *, auto: bool = False, dry_run: bool = False) -> Collected:
    """With `auto`, only what is due, and nothing if another process is at it."""
    folder = project.location.store
    before, ran, pruned = layout.size_of(folder), False, 0
    if not auto or is_due(project):
        if dry_run:
            pruned = len(_to_prune(project, auto=auto))
            return Collected(False, pruned, project.index.steps.count() - pruned, before, before)
        with ExitStack() as held:
            try:
                workshop = held.enter_context(scratch_dir(folder, 0 if auto else project.lock_timeout))
            except Busy:
                if not auto:
                    raise
            else:
                ran, pruned = True, _collect(project, workshop, auto=auto)
    return Collected(ran, pruned, project.index.steps.count(), before, layout.size_of(folder))


def _collect(project: Project, workshop: Path, *, auto: bool) -> int:
    failure = project.location.store / GC_FAILED
    try:
        with project.locked():  # Another process may have pruned while this one waited.
            pass
        if expired := _to_prune(project, auto=auto):
            _prune(project, workshop, expired)
        repack(project, workshop)
        for db in (project.journal.db, project.index.db):
            cleanup.empty_log(db)
    except (DriftError, OSError) as error:
        with suppress(OSError):
            failure.write_text(str(error), errors="replace")
        raise
    failure.unlink(missing_ok=True)
    return len(expired)


def _to_prune(project: Project, *, auto: bool) -> list[int]:
    return expired_steps(project) if not auto or is_worth_pruning(project) else []


def _prune(project: Project, workshop: Path, expired: list[int]) -> None:
    def prune_journal() -> None:
        step_table, gone = project.index.steps, set(expired)
        sessions = {step_table.session_of(step) for step in step_table.numbers() if step not in gone}
        cleanup.prune(project.journal.db, expired, sessions, time.time() - project.settings.retention_age)
        cleanup.shrink(project.journal.db)

    folder, folding = project.location.store, Folding(project, set(expired))
    freeze_findings(project)
    rewrite(project, workshop, folding, prune_journal)
    with project.locked():
        # The step holds the same files under another commit, so the next snapshot need not read them all again.
        if (known := stat_cache.load(folder)) and (commit := folding.successors.get(known.commit)):
            known.commit = commit
            known.save(folder)


def _is_untidy(folder: Path) -> bool:
    repository = folder / SHADOW
    is_scattered = estimate_loose(repository) > _MOST_LOOSE or len(packs_in(repository)) > _MOST_PACKS
    return is_scattered or (folder / UNSWEPT).exists()

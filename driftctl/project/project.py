"""An open project: its shadow repository, journal and index, kept consistent under one lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import Finding
from driftctl.model.steps import State, Step
from driftctl.project.change_detector import ChangeDetector
from driftctl.project.prepare import discard_damaged, open_index, open_journal
from driftctl.project.step_names import resolve_step
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import SourceCache
from driftctl.storage import layout
from driftctl.storage.layout import INDEX, JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.storage.shadow.raw_objects import has_later_steps
from driftctl.system.errors import DamagedDatabase, DriftError
from driftctl.system.file_stamps import stat_or_none
from driftctl.system.reporter import Reporter


class _Identities(NamedTuple):
    """These change when `store gc`, `purge` or `repair` replaces a part of the store."""

    journal_file: int | None
    index_file: int | None
    packs: int | None


def _inode(path: Path) -> int | None:
    return status.st_ino if (status := stat_or_none(path)) else None


def nothing_recorded(location: Location) -> DriftError:
    from driftctl.project.moves import move_hints  # A snapshot does not need it.

    where = location.store if location.store_named else location.root
    message = f"Nothing is recorded in {where} yet. Start with `driftctl snapshot`."
    if not location.store_named and (replay_dir := layout.default_store_dir(location.root, replay=True)).is_dir():
        message += f"\nTo look at its replay, add `--store {replay_dir}`."
    return DriftError("\n".join([message, *move_hints(location)]))


class Project:
    def __init__(
        self, location: Location, settings: Settings, reporter: Reporter, lock_timeout: float | None = None
    ) -> None:
        """Open an existing store, and bring its index up to date."""
        manifest = layout.read_manifest(location.store)
        if not manifest or not location.has_store:
            raise nothing_recorded(location)
        self.location = location
        self.root = location.root
        self.settings = settings
        self.reporter = reporter
        self.lock_timeout = settings.limits_lock_wait if lock_timeout is None else lock_timeout
        self.is_replay = manifest.replay
        self.has_recorded = self.was_replaced = False
        self.change_detector = ChangeDetector(location)
        self.analyzes_when_idle = False
        """Whether this process continues the analysis while it is idle."""
        self.unreported_findings: list[Finding] = []
        """The findings of that idle analysis."""
        self._is_locked = False
        with self._lock():
            self.shadow = repository.Shadow(location.store / SHADOW)
            if location.both_named and not manifest.replay and self.root.is_dir() and not manifest.root.exists():
                from driftctl.project.moves import reattach

                reattach(location, reporter)
            self._open_databases()
            self._opened = self._identities()
            self.sync()

    def _open_databases(self) -> None:
        self.journal = open_journal(self.location.store, self.reporter)
        self.index = open_index(self.location.store, self.settings, self.journal)

    def close(self) -> None:
        self.index.db.close()
        self.journal.db.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        is_outermost = not self._is_locked
        with self._lock():
            if is_outermost:
                self._reopen_replaced()
            self.sync()
            yield

    def is_outdated(self) -> bool:
        """Return whether another process replaced a database or repacked since the lock was last held."""
        return self._identities() != self._opened

    def is_behind(self) -> bool:
        """Return whether taking the lock would bring anything up to date."""
        try:
            return self.is_outdated() or self.shadow.tip() != self.index.steps.commit(self.index.steps.last())
        except DriftError:
            return True

    @cached_property
    def sources(self) -> SourceCache:
        return SourceCache(self.shadow, self.settings.limits_parse_size, lambda *key: self.index.search.parsed(*key))

    def sync(self) -> None:
        """Add the steps that the index lacks from the shadow repository, which is the source of truth."""
        try:
            self._index_new_steps()
        except DamagedDatabase:
            self.index.db.close()
            discard_damaged(self.index.db.path, self.reporter)
            self.index = open_index(self.location.store, self.settings, self.journal)
            self._opened = self._opened._replace(index_file=_inode(self.index.db.path))
            self._index_new_steps()

    def reset_database(self, error: DamagedDatabase) -> None:
        """Replace a damaged database with an empty one."""
        with self._lock():
            self.close()
            discard_damaged(error.path, self.reporter)
            self._open_databases()
            self._opened = self._identities()._replace(packs=self._opened.packs)
            self.sync()

    def remove_manifest_if_empty(self) -> None:
        """Clean up after a failed first snapshot, so that the folder does not claim the projects below it."""
        with self._lock():
            if not self.shadow.tip():
                layout.remove_manifest(self.location.store)

    def last_step(self) -> int:
        if not (last := self.index.steps.last()):
            raise DriftError(f"Nothing is recorded in {self.root} yet. Start with `driftctl snapshot`.")
        return last

    def step_named(self, name: str) -> int:
        number = resolve_step(name, self.last_step(), self.index.steps, self.journal)
        self.commit(number)  # This raises an error if the step was pruned.
        return number

    def commit(self, step: int) -> str:
        if not self._is_locked and _inode(self.index.db.path) != self._opened.index_file:
            with self.locked():  # Pruning has rewritten the commits, and the old ones are about to be deleted.
                pass
        step_table = self.index.steps
        if not (commit := step_table.commit(step)):
            nearest = " and ".join(str(it) for it in (step_table.before(step), step_table.after(step)) if it)
            raise DriftError(f"Step {step} was pruned. Nearest that are kept: {nearest}. See `driftctl log`.")
        return commit

    def step(self, number: int) -> Step:
        return self.shadow.step(self.commit(number))

    def state(self, step: int) -> State:
        files = self.shadow.files(self.commit(step)) if step else {}
        return State(files, self.index.steps.permissions(step), self.index.steps.skipped(step), self.umask())

    def umask(self) -> int:
        if (umask := self.index.steps.umask()) is None:
            os.umask(umask := os.umask(0o077))
        return umask

    @contextmanager
    def _lock(self) -> Iterator[None]:
        if self._is_locked:
            yield
            return
        with layout.locked(self.location.store, self.lock_timeout):
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def _identities(self) -> _Identities:
        store_dir = self.location.store
        packs = stat_or_none(store_dir / SHADOW / "objects/pack")
        return _Identities(_inode(store_dir / JOURNAL), _inode(store_dir / INDEX), packs.st_mtime_ns if packs else None)

    def _reopen_replaced(self) -> None:
        current = self._identities()
        if current.packs != self._opened.packs:
            # libgit2 would go on finding objects in a deleted pack, and so not write them again.
            self.shadow = repository.Shadow(self.location.store / SHADOW)
            vars(self).pop("sources", None)
        if (current.journal_file, current.index_file) != (self._opened.journal_file, self._opened.index_file):
            # A reader may still hold the old connections, which close with their last reference.
            self.was_replaced = True
            self._open_databases()
            current = self._identities()
        self._opened = current

    def _index_new_steps(self) -> None:
        step_table = self.index.steps
        parent = step_table.commit(step_table.last())
        tip = self.shadow.tip()
        if not tip and (parent or (not self.is_replay and has_later_steps(self.shadow.path))):
            # Starting again from step 1 would orphan every step, and the next `gc` would delete them.
            raise DriftError("The store's branch of steps is missing.\nRun `driftctl store repair`.")
        if parent == tip:
            return
        steps = self.shadow.steps_after(parent)
        if parent and (not steps or steps[0][1].previous != step_table.last()):
            raise DamagedDatabase(self.index.db.path, "The index has steps that the store does not.")
        with self.index.db.transaction():
            for done, (commit, step) in enumerate(steps, 1):
                step_table.add(commit, step, pair_renames(self.shadow.changes(parent, commit), self.shadow))
                parent = commit
                self.reporter.progress("Reading steps", done, len(steps))

"""An open project: its shadow repository, journal and index, kept consistent under one lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.steps import State, Step
from driftctl.project.change_detector import ChangeDetector
from driftctl.project.prepare import discard_damaged, open_index, open_journal
from driftctl.project.step_names import resolve_step
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import SourceCache
from driftctl.storage import layout
from driftctl.storage.index.index import FILES as INDEX_FILES
from driftctl.storage.layout import ANALYSIS_LOCK, JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.storage.shadow.raw_objects import has_later_steps
from driftctl.system.errors import DamagedDatabase, DriftError, RetryCommand
from driftctl.system.file_stamps import stat_or_none
from driftctl.system.reporter import Reporter


class _Identities(NamedTuple):
    """These change when `store gc`, `purge` or `repair` replaces a part of the store."""

    journal_file: int | None
    index_files: tuple[int | None, ...]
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
        self.is_time_limited = False
        """Whether an agent is waiting, so that long work has to be left to a background process."""
        self.reopens = True
        """Whether to open a database again if another process has replaced it. Otherwise `RetryCommand` is raised."""
        self.is_locked = self._is_analyzing = False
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
        self.index.close()
        self.journal.db.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        is_outermost = not self.is_locked
        with self._lock():
            if is_outermost:
                self._reopen_replaced()
            self.sync()
            yield

    @contextmanager
    def analyzing(self, timeout: float) -> Iterator[None]:
        """Hold the lock for writing to `analysis.db`. It does not keep steps from being recorded."""
        was_analyzing = self._is_analyzing
        with nullcontext() if was_analyzing else layout.locked(self.location.store, timeout, ANALYSIS_LOCK):
            self._is_analyzing = True
            try:
                yield
            finally:
                self._is_analyzing = was_analyzing

    def refresh(self) -> None:
        """Take in what other processes have changed. The lock is taken only if there is anything."""
        if self._is_behind():
            with self.locked():
                pass

    def has_other_index(self) -> bool:
        """Return whether another process has deleted or replaced the index since the lock was last held."""
        return self._index_files() != self._opened.index_files

    def is_outdated(self) -> bool:
        """Return whether another process replaced a database or repacked since the lock was last held."""
        return self._identities() != self._opened

    def _is_behind(self) -> bool:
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
            self.index.close()
            discard_damaged(self.index.db.path, self.reporter)
            self.index = open_index(self.location.store, self.settings, self.journal)
            self._opened = self._opened._replace(index_files=self._index_files())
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
        if not (self.is_locked or self._is_analyzing) and _inode(self.index.db.path) != self._opened.index_files[0]:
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
        if self.is_locked:
            yield
            return
        with layout.locked(self.location.store, self.lock_timeout):
            self.is_locked = True
            try:
                yield
            finally:
                self.is_locked = False

    def _identities(self) -> _Identities:
        store_dir = self.location.store
        packs = stat_or_none(store_dir / SHADOW / "objects/pack")
        return _Identities(_inode(store_dir / JOURNAL), self._index_files(), packs.st_mtime_ns if packs else None)

    def _index_files(self) -> tuple[int | None, ...]:
        return tuple(_inode(self.location.store / name) for name in INDEX_FILES)

    def _reopen_replaced(self) -> None:
        current = self._identities()
        if current.packs != self._opened.packs:
            # libgit2 would go on finding objects in a deleted pack, and so not write them again.
            self.shadow = repository.Shadow(self.location.store / SHADOW)
            vars(self).pop("sources", None)
        if (current.journal_file, current.index_files) != (self._opened.journal_file, self._opened.index_files):
            if not self.reopens:
                raise RetryCommand("The store was replaced meanwhile.")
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

"""An open store: the shadow repository, the journal and the index, kept in step under one lock."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from driftctl import __version__
from driftctl.config.settings import Settings
from driftctl.model.findings import Finding
from driftctl.model.steps import State, Step
from driftctl.project.change_detector import ChangeDetector
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import Sources
from driftctl.storage import layout
from driftctl.storage.database import discard
from driftctl.storage.index.index import LAYOUT, Index
from driftctl.storage.journal.journal import Journal
from driftctl.storage.layout import INDEX, JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.storage.shadow.raw_objects import holds_later_steps
from driftctl.system.errors import DamagedDatabase, DriftError
from driftctl.system.file_stamps import stat_or_none
from driftctl.system.reporter import Reporter

_STEP_NAME = re.compile(r"(?P<number>[+-]?\d+)|(?P<name>last|prompt|green|now)(?:~(?P<back>\d*))?", re.ASCII)


def is_step_name(text: str) -> bool:
    return bool(_STEP_NAME.fullmatch(text))


class _Identities(NamedTuple):
    """These change when `store gc`, `purge` or `repair` replaces a part of the store."""

    journal_file: int | None
    index_file: int | None
    packs: int | None


def _inode(path: Path) -> int | None:
    return status.st_ino if (status := stat_or_none(path)) else None


class Project:
    def __init__(
        self, location: Location, settings: Settings, reporter: Reporter, lock_timeout: float | None = None
    ) -> None:
        """Opens a store that exists, and brings its index up to date with the steps."""
        manifest = layout.read_manifest(location.store)
        if not manifest or not location.has_store:
            where = location.store if location.store_named else location.root
            replay = layout.default_folder(location.root, replay=True)
            hint = (
                f"\nTo look at its replay, add `--store {replay}`."
                if not location.store_named and replay.is_dir()
                else ""
            )
            raise DriftError(f"Nothing is recorded in {where} yet. Start with `driftctl snapshot`.{hint}")
        self.location = location
        self.root = location.root
        self.settings = settings
        self.reporter = reporter
        self.lock_timeout = settings.limits_lock_wait if lock_timeout is None else lock_timeout
        self.is_replay = manifest.replay
        self.has_recorded = self.was_replaced = False
        self.change_detector = ChangeDetector(location)
        self.analyzes_later = False
        """Whether this process goes on with the analysis when nobody is waiting."""
        self.unreported: list[Finding] = []
        """What it found then."""
        self._is_locked = False
        with self._lock():
            self.shadow = repository.Shadow(location.store / SHADOW)
            if manifest.root != self.root and not manifest.replay and not manifest.root.exists():
                layout.reattach(location.store, self.root)
            self.journal = self._open_journal()
            self.index = self._open_index()
            self._opened = self._identities()
            self.sync()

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
        """Whether another process has replaced a database or repacked the objects since the lock was last held."""
        return self._identities() != self._opened

    def is_behind(self) -> bool:
        """Whether taking the lock would bring anything up to date."""
        try:
            return self.is_outdated() or self.shadow.tip() != self.index.steps.commit(self.index.steps.last())
        except DriftError:
            return True

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.shadow, self.settings.limits_parse_size, lambda *key: self.index.search.parsed(*key))

    def sync(self) -> None:
        """Enters into the index the steps that it lacks. The shadow repository is the truth."""
        try:
            self._enter_new_steps()
        except DamagedDatabase:
            self.index.db.close()
            self.index = self._open_index(afresh=True)
            self._opened = self._opened._replace(index_file=self._identities().index_file)
            self._enter_new_steps()

    def heal(self, damage: DamagedDatabase) -> None:
        """Starts a damaged database afresh."""
        with self._lock():
            self.close()
            self._discard(damage.path)
            self.journal = self._open_journal()
            self.index = self._open_index()
            self._opened = self._identities()._replace(packs=self._opened.packs)
            self.sync()

    def disown_if_unused(self) -> None:
        """After a first snapshot that failed: the folder must not go on to swallow the projects below it."""
        with self._lock():
            if not self.shadow.tip():
                layout.remove_manifest(self.location.store)

    def last_step(self) -> int:
        if not (last := self.index.steps.last()):
            raise DriftError(f"Nothing is recorded in {self.root} yet. Start with `driftctl snapshot`.")
        return last

    def step_named(self, name: str) -> int:
        last = self.last_step()
        if not (parts := _STEP_NAME.fullmatch(name)):
            number = self.journal.labelled(name)
        elif parts["number"]:
            number = int(parts["number"][:20])
        else:
            number = self._step_by_role(parts["name"], 0 if parts["back"] is None else int(parts["back"][:20] or 1))
        if number is None or not 1 <= number <= last:
            first = self.index.steps.first()
            raise DriftError(f"There is no step {name}: the steps run from {first} to {last}. See `driftctl log`.")
        self.commit(number)
        return number

    def commit(self, step: int) -> str:
        if not self._is_locked and _inode(self.index.db.path) != self._opened.index_file:
            with self.locked():  # Pruning has rewritten the commits, and the old ones are about to go.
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
        step_table = self.index.steps
        return State(files, step_table.permissions(step), step_table.skipped(step), self.umask())

    def umask(self) -> int:
        if (umask := self.index.steps.umask()) is None:
            os.umask(umask := os.umask(0o077))
        return umask

    def _step_by_role(self, name: str, back: int) -> int | None:
        if name == "last":
            return self.last_step() - back
        if name == "prompt":
            requests = self.journal.requests()
            if back >= len(requests):
                raise DriftError(
                    f"There is no such prompt: {len(requests)} recorded. `snapshot --request` records one."
                )
            return requests[-1 - back].step
        if name == "green":
            if back >= len(greens := self.journal.calls.green_steps()):
                passed = f"checks passed on only {len(greens)} of the steps" if greens else "no check has passed yet"
                raise DriftError(f"There is no such green step: {passed}. `driftctl run -- COMMAND` records a check.")
            return greens[back]
        raise DriftError("`now` is the files on disk, and only `diff` takes it. Name a step from `driftctl log`.")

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
        folder = self.location.store
        packs = stat_or_none(folder / SHADOW / "objects/pack")
        return _Identities(_inode(folder / JOURNAL), _inode(folder / INDEX), packs.st_mtime_ns if packs else None)

    def _reopen_replaced(self) -> None:
        now = self._identities()
        if now.packs != self._opened.packs:
            # libgit2 would go on finding objects in a deleted pack, and so not write them again.
            self.shadow = repository.Shadow(self.location.store / SHADOW)
            vars(self).pop("sources", None)
        if (now.journal_file, now.index_file) != (self._opened.journal_file, self._opened.index_file):
            # A reader may still hold the old connections, which close with their last reference.
            self.was_replaced = True
            self.journal = self._open_journal()
            self.index = self._open_index()
            now = self._identities()
        self._opened = now

    def _open_journal(self) -> Journal:
        path = self.location.store / JOURNAL
        try:
            return Journal(path)
        except DamagedDatabase:
            self._discard(path)
            return Journal(path)

    def _open_index(self, *, afresh: bool = False) -> Index:
        path = self.location.store / INDEX
        key = f"{__version__} {LAYOUT} {self.settings.analysis_key} {self.journal.identity}"
        if afresh:
            discard(path)
        try:
            return Index(path, key)
        except DamagedDatabase:
            discard(path)
            return Index(path, key)

    def _discard(self, path: Path) -> None:
        if path.name == INDEX:
            discard(path)
            return
        kept = layout.damaged_journal_path(path.parent)
        discard(path, keep_as=kept)
        self.reporter.warn(
            f"The journal was damaged, and is set aside as {kept}. Every step is intact, without its label and cost."
        )

    def _refuse_lost_branch(self, *, is_known: bool) -> None:
        """Starting again from step 1 would orphan every step, and the next `gc` would delete them."""
        if is_known or (not self.is_replay and holds_later_steps(self.shadow.path)):
            raise DriftError("The store's branch of steps is missing.\nRun `driftctl store repair`.")

    def _enter_new_steps(self) -> None:
        step_table = self.index.steps
        parent = step_table.commit(step_table.last())
        if not (tip := self.shadow.tip()):
            self._refuse_lost_branch(is_known=bool(parent))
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


def prepare_store(location: Location, lock_timeout: float) -> None:
    """Makes the project's store if it has none, or takes over the one named with --store."""
    folder = location.store
    manifest = layout.read_manifest(folder)
    if manifest and manifest.replay:
        raise DriftError(
            f"{folder} holds a replay, which cannot be added to or restored from.\n"
            "Use `driftctl show` to get a file out of it."
        )
    if not location.root.is_dir():
        raise DriftError(f"The project {location.root} is gone. If it has moved, name its new place with --repo.")
    if manifest and manifest.root == location.root and (folder / SHADOW).is_dir():
        return
    if location.root.is_relative_to(folder):
        raise DriftError(f"The store cannot be {folder}, which holds the project. Give --store another folder.")
    layout.claim(folder)
    with layout.locked(folder, lock_timeout):
        if manifest:
            layout.reattach(folder, location.root)
        else:
            layout.write_manifest(folder, layout.Manifest(location.root))
        if not (folder / SHADOW).is_dir():
            discard(folder / INDEX)
            # Its labels and costs are those of steps that are gone, whose numbers are about to be given out again.
            discard(folder / JOURNAL, keep_as=layout.damaged_journal_path(folder))
            repository.create(folder / SHADOW)

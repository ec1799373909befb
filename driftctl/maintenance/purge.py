"""Erasing a file or a folder from every step, and from all that was derived from them."""

import os
import stat
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from driftctl.config.exclusions import TEMPORARY_PREFIX, Exclusions, is_secret_unless_tracked
from driftctl.maintenance.rewrite import freeze_findings, repack, rewrite, scratch_dir
from driftctl.model.steps import REGULAR, Change, entries_after
from driftctl.project.change_detector import lister_for
from driftctl.project.log import unknown_path
from driftctl.project.project import Project
from driftctl.storage import guard_state, layout
from driftctl.storage.journal import cleanup
from driftctl.storage.shadow.repack import delete
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import basename, is_within
from driftctl.text.decoding import read_text
from driftctl.text.private_keys import is_private_key
from driftctl.text.quote_matcher import QuoteMatcher
from driftctl.worktree import stat_cache
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.scanner import read_file

_DERIVED_FILES = ("report.html", f"{stat_cache.FILE_NAME}*", "*.damaged-*", f"{TEMPORARY_PREFIX}*")
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


@dataclass(frozen=True)
class Purge:
    path: str
    names: Sequence[str]
    """Every path that the erased files had."""
    versions: int
    copies: Sequence[str]
    """Other files with the same content as an erased version. They are kept."""
    on_disk: Sequence[str]
    """The erased paths that the next snapshot would store again."""
    replay: Path | None
    """The project's replay store, which is not purged."""


def purge(project: Project, path: str, *, dry_run: bool = False) -> Purge:
    if not path:
        raise UsageError("That is the whole project. `driftctl store remove` deletes all of its steps.")
    project.last_step()
    store_dir = project.location.store
    with scratch_dir(store_dir, project.lock_timeout) as scratch:
        with project.locked():  # Another process may have rewritten the steps while this one waited.
            eraser = _Eraser(project, path)
        eraser.find_changes()
        is_unfinished = (store_dir / layout.REWRITE_PENDING).exists()
        if not (eraser.names or is_unfinished or os.path.lexists(on_disk(project.root, path))):
            raise unknown_path(path)
        if not dry_run:
            freeze_findings(project)
            eraser.erase_quotes()
            rewrite(project, scratch, eraser.revise, eraser.erase_quotes)
            try:
                repack(project, scratch, thorough=True)
            except DriftError as error:
                message = f"No step holds {path} now, but its bytes stay until a `store gc` works. {error}"
                raise DriftError(message) from error
    replay = layout.default_store_dir(project.root, replay=True)
    return Purge(
        path,
        sorted(eraser.names),
        len(eraser.blobs),
        eraser.copies,
        _would_be_stored(project, {path, *eraser.latest_names}),
        replay if replay != store_dir and replay.is_dir() else None,
    )


class _Eraser:
    """Erases a file under every name that it had. A different file that once had one of those names is kept."""

    def __init__(self, project: Project, path: str) -> None:
        self._project = project
        self._paths = {path}
        self._last_read_step = 0
        self._erased: Mapping[int, Set[Change]] = {}
        self._erased_paths: set[str] = set()
        self._quotes = QuoteMatcher()
        # A file that was never stored, such as `.env`, may still have been quoted.
        self._quotes.add_content(_text_on_disk(project, path))
        self._read_blobs: set[str] = set()
        self.names: set[str] = set()
        self.latest_names: set[str] = set()
        self.blobs: set[str] = set()
        self.copies: list[str] = []

    def find_changes(self) -> None:
        step_table = self._project.index.steps
        histories: list[list[tuple[int, Change]]] = []
        history_by_path: dict[str, list[tuple[int, Change]]] = {}
        for self._last_read_step in step_table.numbers():
            for change in step_table.changes(self._last_read_step):
                if not change.before:
                    histories.append([])
                history = history_by_path.pop(change.old_path) if change.before else histories[-1]
                history.append((self._last_read_step, change))
                if change.after:
                    history_by_path[change.path] = history
        erased = defaultdict(set)
        kept: list[Change] = []
        for history in histories:
            if any(is_within(name, self._paths) for name in {change.path for _, change in history}):
                for step, change in history:
                    erased[step].add(change)
                self.latest_names.update(change.path for _, change in history[-1:] if change.after)
            else:
                kept += (change for _, change in history)
        self._erased = erased
        self.names = {change.path for changes in erased.values() for change in changes}
        self.blobs = {change.after.blob for changes in erased.values() for change in changes if change.after}
        non_empty = self.blobs - {_EMPTY_BLOB}
        self.copies = sorted({it.path for it in kept if it.after and it.after.blob in non_empty})

    def revise(self, target: Shadow, parent: str | None, number: int) -> str:
        if number > self._last_read_step:
            self.find_changes()
        erased = self._erased.get(number, frozenset())
        edits = entries_after(it for it in self._project.index.steps.changes(number) if it not in erased)
        self._erased_paths.update(it.path for it in erased)

        def is_kept(path: str) -> bool:
            return path not in self._erased_paths and not is_within(path.removesuffix("/"), self._paths)

        step = self._project.step(number)
        step = replace(
            step,
            permissions={path: it for path, it in step.permissions.items() if is_kept(path)},
            skipped={path: it for path, it in step.skipped.items() if is_kept(path)},
            by_git=tuple(filter(is_kept, step.by_git)),
            existed=tuple(filter(is_kept, step.existed)),
            unstashed=tuple(filter(is_kept, step.unstashed)),
        )
        self._erased_paths.difference_update(it.old_path for it in erased if not it.after or it.old_path != it.path)
        return target.write_commit(parent, target.write_tree(parent, edits), step)

    def erase_quotes(self) -> None:
        project = self._project
        for blob in self.blobs - self._read_blobs:
            self._read_blobs.add(blob)
            with suppress(DriftError):  # Purging is also the way to get rid of a file that is damaged.
                self._quotes.add_content(read_text(project.shadow.read(blob)))
        for name in self._paths | {it for it in self.names if not is_within(it, self._paths)}:
            self._quotes.add_name(basename(name))
        with project.locked():
            cleanup.erase(project.journal.db, self._quotes)
            state, erase = guard_state.read(project.location), self._quotes.without_quotes
            gates = {session: gate._replace(goal=erase(gate.goal)) for session, gate in state.gates.items()}
            if gates != state.gates:
                guard_state.write(project.location, state._replace(gates=gates))
            for path in (it for pattern in _DERIVED_FILES for it in project.location.store.glob(pattern)):
                delete(path)
        layout.delete_check_cache(project.root, project.lock_timeout)


def _text_on_disk(project: Project, path: str) -> str:
    file, limit = bytes(on_disk(project.root, path)), project.settings.limits_file_size
    with suppress(OSError):
        if stat.S_ISREG((status := os.lstat(file)).st_mode) and status.st_size <= limit:
            return read_text(read_file(file, status, limit))
    return ""


def _would_be_stored(project: Project, paths: Set[str]) -> list[str]:
    existing = {it for it in paths if os.path.lexists(on_disk(project.root, it))}
    if project.is_replay or not existing:
        return []
    listing = (lister := lister_for(project.location)).list_all()
    exclusions = Exclusions(project.settings.secrets_patterns)
    listed = {it for it in listing.paths if is_within(it, existing) and not exclusions.reason(it, REGULAR)}
    listed -= {it for it in listed if is_secret_unless_tracked(it) and not listing.is_tracked(it)}
    listed -= lister.encrypted(listing, listed)
    return sorted(it for it in listed if not is_private_key(_text_on_disk(project, it).encode()))

"""Erasing a file or a folder from every step, and from all that was derived from them."""

import os
import stat
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from driftctl.config.exclusions import TEMPORARY_PREFIX, Exclusions
from driftctl.maintenance.rewrite import freeze_findings, repack, rewrite, scratch_dir
from driftctl.model.steps import REGULAR, Change, edits_of
from driftctl.project.change_detector import lister_for
from driftctl.project.project import Project
from driftctl.storage import guard_state, layout
from driftctl.storage.journal import cleanup
from driftctl.storage.shadow.repack import delete
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import basename, is_within
from driftctl.text.decoding import read_text
from driftctl.text.quote_matcher import Traces
from driftctl.worktree import stat_cache
from driftctl.worktree.git.ls_files import on_disk
from driftctl.worktree.scanner import read_file

_DERIVED = ("report.html", f"{stat_cache.FILE_NAME}*", "*.damaged-*", f"{TEMPORARY_PREFIX}*")
_EMPTY = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


@dataclass(frozen=True)
class Purge:
    path: str
    names: Sequence[str]
    """Every path that the erased files had."""
    versions: int
    copies: Sequence[str]
    """Other files that hold the bytes of an erased version, and stay."""
    on_disk: Sequence[str]
    """Those of the names that the next snapshot would store again."""
    replay: Path | None
    """A store of the same project that this does not reach."""


def purge(project: Project, path: str, *, dry_run: bool = False) -> Purge:
    if not path:
        raise UsageError("That is the whole project. `driftctl store remove` deletes all of its steps.")
    project.last_step()
    folder = project.location.store
    with scratch_dir(folder, project.lock_timeout) as workshop:
        with project.locked():  # Another process may have rewritten the steps while this one waited.
            erasure = _Erasure(project, path)
        erasure.survey()
        is_unfinished = (folder / layout.UNSWEPT).exists()
        if not (erasure.names or is_unfinished or os.path.lexists(on_disk(project.root, path))):
            raise DriftError(f"No step holds {path}. Paths are literal, and relative to the current folder.")
        if not dry_run:
            freeze_findings(project)
            erasure.erase_traces()
            rewrite(project, workshop, erasure.revise, erasure.erase_traces)
            try:
                repack(project, workshop, thorough=True)
            except DriftError as error:
                raise DriftError(
                    f"No step holds {path} now, but its bytes stay until a `store gc` works. {error}"
                ) from error
    replay = layout.default_folder(project.root, replay=True)
    return Purge(
        path,
        sorted(erasure.names),
        len(erasure.blobs),
        erasure.copies,
        _would_be_stored(project, {path, *erasure.latest_names}),
        replay if replay != folder and replay.is_dir() else None,
    )


class _Erasure:
    """A file goes under every name that it had, for as long as it had it. Another file of such a name stays."""

    def __init__(self, project: Project, path: str) -> None:
        self._project = project
        self._places = {path}
        self._surveyed = 0
        self._doomed: Mapping[int, Set[Change]] = {}
        self._present: set[str] = set()
        self._traces = Traces()
        # A version that was never stored, as of `.env`, may have been quoted all the same.
        self._traces.add_content(_text_on_disk(project, path))
        self._read: set[str] = set()
        self.names: set[str] = set()
        self.latest_names: set[str] = set()
        self.blobs: set[str] = set()
        self.copies: list[str] = []

    def survey(self) -> None:
        step_table = self._project.index.steps
        lives: list[list[tuple[int, Change]]] = []
        living: dict[str, list[tuple[int, Change]]] = {}
        for self._surveyed in step_table.numbers():
            for change in step_table.changes(self._surveyed):
                if not change.before:
                    lives.append([])
                life = living.pop(change.old_path) if change.before else lives[-1]
                life.append((self._surveyed, change))
                if change.after:
                    living[change.path] = life
        doomed = defaultdict(set)
        staying: list[Change] = []
        for life in lives:
            if any(is_within(name, self._places) for name in {change.path for _, change in life}):
                for step, change in life:
                    doomed[step].add(change)
                self.latest_names.update(change.path for _, change in life[-1:] if change.after)
            else:
                staying += (change for _, change in life)
        self._doomed = doomed
        self.names = {change.path for changes in doomed.values() for change in changes}
        self.blobs = {change.after.blob for changes in doomed.values() for change in changes if change.after}
        telling = self.blobs - {_EMPTY}
        self.copies = sorted({it.path for it in staying if it.after and it.after.blob in telling})

    def revise(self, target: Shadow, parent: str | None, number: int) -> str:
        if number > self._surveyed:
            self.survey()
        doomed = self._doomed.get(number, frozenset())
        edits = edits_of(it for it in self._project.index.steps.changes(number) if it not in doomed)
        self._present.update(it.path for it in doomed)

        def stays(path: str) -> bool:
            return path not in self._present and not is_within(path.removesuffix("/"), self._places)

        step = self._project.step(number)
        step = replace(
            step,
            permissions={path: it for path, it in step.permissions.items() if stays(path)},
            skipped={path: it for path, it in step.skipped.items() if stays(path)},
            by_git=tuple(filter(stays, step.by_git)),
            unstashed=tuple(filter(stays, step.unstashed)),
        )
        self._present.difference_update(it.old_path for it in doomed if not it.after or it.old_path != it.path)
        return target.write_commit(parent, target.write_tree(parent, edits), step)

    def erase_traces(self) -> None:
        project = self._project
        for blob in self.blobs - self._read:
            self._read.add(blob)
            with suppress(DriftError):  # Purging is also the way to be rid of a file that is damaged.
                self._traces.add_content(read_text(project.shadow.read(blob)))
        for name in self._places | {it for it in self.names if not is_within(it, self._places)}:
            self._traces.add_name(basename(name))
        with project.locked():
            cleanup.erase(project.journal.db, self._traces)
            self._erase_pinned_goals()
            for path in (it for pattern in _DERIVED for it in project.location.store.glob(pattern)):
                delete(path)
        layout.delete_check_cache(project.root, project.lock_timeout)

    def _erase_pinned_goals(self) -> None:
        location, without = self._project.location, self._traces.without_quotes
        pinned = guard_state.read(location)
        gates = {session: gate._replace(goal=without(gate.goal)) for session, gate in pinned.gates.items()}
        if gates != pinned.gates:
            guard_state.write(location, pinned._replace(gates=gates))


def _text_on_disk(project: Project, path: str) -> str:
    file, limit = bytes(on_disk(project.root, path)), project.settings.limits_file_size
    with suppress(OSError):
        if stat.S_ISREG((status := os.lstat(file)).st_mode) and status.st_size <= limit:
            return read_text(read_file(file, status, limit))
    return ""


def _would_be_stored(project: Project, places: Set[str]) -> list[str]:
    there = {it for it in places if os.path.lexists(on_disk(project.root, it))}
    if project.is_replay or not there:
        return []
    listing = lister_for(project.location).whole()
    exclusions = Exclusions(project.settings.secrets_patterns)
    return sorted(it for it in listing.paths if is_within(it, there) and not exclusions.reason(it, REGULAR))

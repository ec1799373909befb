"""Computes the current files with some steps reverted. Nothing here writes to the project."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftctl.model.steps import EXECUTABLE, LINK, Change, Entry, Skip, State, Status
from driftctl.source.editing.data_files import change_of_meaning
from driftctl.source.editing.three_way_merge import merge

_SAME_PLACE = "has later changes in the same place"


@dataclass(frozen=True)
class PastStep:
    """A step's changes. The other fields are needed only if the step is reverted."""

    number: int
    changes: Sequence[Change]
    permissions_before: Mapping[str, int] = field(default_factory=dict)
    permissions_after: Mapping[str, int] = field(default_factory=dict)
    skipped_before: Mapping[str, Skip] = field(default_factory=dict)
    preexisting: Collection[str] = ()
    """The paths whose file may have been on disk before the step, without being stored."""
    is_reverted: bool = False


@dataclass(frozen=True)
class RevertResult:
    state: State
    """All files after the revert. Its `skipped` lists the files that are restored in an outdated version."""
    changed: Mapping[str, Entry | None]
    """The paths that differ from the current files. None means that the file is removed."""
    conflicts: Mapping[str, str]
    """The reason for each conflicting path. If there are any, the other fields must not be used."""
    kept: Sequence[str]
    """The files that stay as they are, because they may have existed before their step."""


def compute_revert(
    current: State,
    history: Sequence[PastStep],
    read: Callable[[str], bytes],
    write: Callable[[bytes], str],
) -> RevertResult:
    """Revert the marked steps. `history` runs from the first of them to now. `write` stores a merged blob."""
    files = _Reverter(current, read, write)
    for step in reversed(_combine_edits(history)):
        if step.is_reverted:
            files.revert(step)
        else:
            files.follow_renames(step)
    wanted = {
        path: files.entries.get(path)
        for path in sorted(files.touched)
        if (files.entries.get(path), files.permissions.get(path))
        != (current.files.get(path), current.permissions.get(path))
    }
    unsaved = {path: f"cannot be backed up: {current.skipped[path]}" for path in files.touched & current.skipped.keys()}
    state = State(files.entries, files.permissions, files.stale, current.umask)
    kept = sorted(files.entries.keys() & files.kept)
    return RevertResult(state, wanted, dict(sorted((files.conflicts | unsaved).items())), kept)


def _combine_edits(history: Sequence[PastStep]) -> list[PastStep]:
    """Make one change of a file's consecutive reverted changes, so that the versions between cannot conflict."""
    changes = [{it.path: it for it in step.changes} for step in history]
    first_at: dict[str, int] = {}
    for position, step in enumerate(history):
        for change in step.changes:
            path, first = change.path, first_at.pop(change.old_path, None)
            first_at.pop(path, None)
            is_plain = path == change.old_path and path not in step.preexisting and path not in step.skipped_before
            if not step.is_reverted or not is_plain:
                continue
            if first is not None and changes[first][path].after == change.before:
                changes[first][path] = changes[first][path]._replace(after=change.after)
                del changes[position][path]
            first_at[path] = position if path in changes[position] or first is None else first
    return [
        replace(step, changes=[it for it in own.values() if it.before != it.after or it.path != it.old_path])
        for step, own in zip(history, changes, strict=True)
    ]


class _Reverter:
    def __init__(self, current: State, read: Callable[[str], bytes], write: Callable[[bytes], str]) -> None:
        self._read, self._write = read, write
        self._current_paths: dict[str, str] = {}
        """Maps a path at the step being reverted to the name that later steps gave it."""
        self.entries, self.permissions = dict(current.files), dict(current.permissions)
        self.touched: set[str] = set()
        self.conflicts: dict[str, str] = {}
        self.stale: dict[str, Skip] = {}
        self.kept: list[str] = []

    def follow_renames(self, step: PastStep) -> None:
        for change in step.changes:
            if change.status is Status.RENAMED:
                self._current_paths[change.old_path] = self._current_paths.pop(change.path, change.path)
            elif change.status is Status.ADDED:
                self._current_paths.pop(change.path, None)

    def revert(self, step: PastStep) -> None:
        for change in step.changes:
            if change.after and change.path in step.preexisting:
                self.kept.append(self._current_paths.pop(change.path, change.path))
                if change.before and change.old_path != change.path:
                    self._restore(change.old_path, change.before, step)
            elif change.before and change.after:
                self._revert_edit(change, change.before, change.after, step)
            elif change.before:
                self._restore(change.path, change.before, step)
            elif change.after:
                self._remove(change.path, change.after)
        changed = {path for change in step.changes for path in (change.path, change.old_path)}
        for path in {path for path, _ in step.permissions_before.items() ^ step.permissions_after.items()} - changed:
            current, bits = self._current_paths.get(path, path), step.permissions_before.get(path)
            if path.endswith("/") and bits is not None:  # Used only if the folder has to be created.
                self.permissions[path] = bits
            elif current in self.entries and self.permissions.get(current) == step.permissions_after.get(path):
                self._put(current, self.entries[current], bits)

    def _remove(self, path: str, added: Entry) -> None:
        current = self._current_paths.pop(path, path)
        if current in self.entries and self.entries[current].blob != added.blob:
            self.conflicts.setdefault(current, "has changed since it was added")
        elif current in self.entries:
            self._put(current, None, None)

    def _restore(self, path: str, deleted: Entry, step: PastStep) -> None:
        if path not in self.entries:
            self._put(path, deleted, step.permissions_before.get(path))
            if path in step.skipped_before:
                self.stale[path] = step.skipped_before[path]
        elif self.entries[path].blob != deleted.blob:
            self.conflicts.setdefault(path, "exists again, with other content")

    def _revert_edit(self, change: Change, before: Entry, after: Entry, step: PastStep) -> None:
        current = self._current_paths.pop(change.path, change.path)
        # If a later step renamed the file, it keeps that name.
        target = self._current_paths[change.old_path] = change.old_path if current == change.path else current
        if not (ours := self.entries.get(current)):
            if self.entries.get(change.old_path) != before:
                self.conflicts.setdefault(current, "has since been deleted")
        elif reason := step.skipped_before.get(change.old_path):
            self.conflicts.setdefault(current, f"was not stored before step {step.number}: {reason}")
        elif isinstance(merged := self._merge(target, after, ours, before), str):
            self.conflicts.setdefault(current, merged)
        elif target != current and self.entries.get(target, merged) != merged:
            self.conflicts.setdefault(target, "exists again, with other content")
        else:
            bits = self.permissions.get(current)
            if bits == step.permissions_after.get(change.path):
                bits = step.permissions_before.get(change.old_path)
            self._put(current, None, None)
            self._put(target, merged, bits)

    def _merge(self, path: str, base: Entry, ours: Entry, theirs: Entry) -> Entry | str:
        """Return the merged file, or the reason for a conflict."""
        if LINK in (base.mode, ours.mode, theirs.mode):
            return theirs if ours in (base, theirs) else ours if base == theirs else _SAME_PLACE
        mode = theirs.mode if ours.mode == base.mode else ours.mode
        if ours.blob == base.blob:
            return Entry(theirs.blob, mode)
        versions = [self._read(it.blob) for it in (base, ours, theirs)]
        if (content := merge(path, *versions)) is None:
            return _SAME_PLACE
        return change_of_meaning(path, [*versions, content]) or Entry(self._write(content), mode)

    def _put(self, path: str, entry: Entry | None, bits: int | None) -> None:
        self.touched.add(path)
        self.entries.pop(path, None)
        self.permissions.pop(path, None)
        if entry:
            self.entries[path] = entry
        if entry and bits is not None:
            if bool(bits & 0o100) != (entry.mode == EXECUTABLE):
                bits = bits | 0o100 if entry.mode == EXECUTABLE else bits & ~0o111
            self.permissions[path] = bits

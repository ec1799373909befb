"""What today's files would be without some steps. Nothing here touches the project."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from driftctl.model.steps import EXECUTABLE, LINK, Change, Entry, Skip, State, Status
from driftctl.source.editing.three_way_merge import merge


@dataclass(frozen=True)
class PastStep:
    """Only a step that is taken back needs more than its changes."""

    number: int
    changes: Sequence[Change]
    permissions_before: Mapping[str, int] = field(default_factory=dict)
    permissions_after: Mapping[str, int] = field(default_factory=dict)
    skipped_before: Mapping[str, Skip] = field(default_factory=dict)


@dataclass(frozen=True)
class Reversal:
    state: State
    """All the files afterwards. Its `skipped` are those that come back in a stale version."""
    wanted: Mapping[str, Entry | None]
    """The paths that differ from today's. None is a removal."""
    conflicts: Mapping[str, str]
    """With the reason. If there is any, the rest must not be used."""
    spared: Sequence[str]
    """Files that a step only seemed to add, because they were skipped before it."""


def take_back(
    today: State,
    history: Sequence[PastStep],
    chosen: Collection[int],
    read: Callable[[str], bytes],
    write: Callable[[bytes], str],
) -> Reversal:
    """`history` runs from the first chosen step up to today, oldest first. `write` names and keeps merged content."""
    files = _Files(today, read, write)
    for step in reversed(history):
        if step.number in chosen:
            files.take_back(step)
        else:
            files.pass_over(step)
    wanted = {
        path: files.entries.get(path)
        for path in sorted(files.touched)
        if (files.entries.get(path), files.permissions.get(path))
        != (today.files.get(path), today.permissions.get(path))
    }
    unheld = {path: f"cannot be backed up: {today.skipped[path]}" for path in files.touched & today.skipped.keys()}
    state = State(files.entries, files.permissions, files.stale, today.umask)
    return Reversal(state, wanted, dict(sorted((files.conflicts | unheld).items())), files.spared)


class _Files:
    def __init__(self, today: State, read: Callable[[str], bytes], write: Callable[[bytes], str]) -> None:
        self._read, self._write = read, write
        self._now: dict[str, str] = {}
        """For a path at the step in hand, the name that later work has given it."""
        self.entries, self.permissions = dict(today.files), dict(today.permissions)
        self.touched: set[str] = set()
        self.conflicts: dict[str, str] = {}
        self.stale: dict[str, Skip] = {}
        self.spared: list[str] = []

    def pass_over(self, step: PastStep) -> None:
        for change in step.changes:
            if change.status is Status.RENAMED:
                self._now[change.old_path] = self._now.pop(change.path, change.path)
            elif change.status is Status.ADDED:
                self._now.pop(change.path, None)

    def take_back(self, step: PastStep) -> None:
        for change in step.changes:
            if change.before and change.after:
                self._revert(change, change.before, change.after, step)
            elif change.before:
                self._bring_back(change.path, change.before, step)
            elif change.after:
                self._remove(change.path, change.after, step)
        changed = {path for change in step.changes for path in (change.path, change.old_path)}
        for path in {path for path, _ in step.permissions_before.items() ^ step.permissions_after.items()} - changed:
            now, bits = self._now.get(path, path), step.permissions_before.get(path)
            if path.endswith("/") and bits is not None:  # Used only if the folder has to be made.
                self.permissions[path] = bits
            elif now in self.entries and self.permissions.get(now) == step.permissions_after.get(path):
                self._put(now, self.entries[now], bits)

    def _remove(self, path: str, added: Entry, step: PastStep) -> None:
        now = self._now.pop(path, path)
        if path in step.skipped_before:
            self.spared.append(now)
        elif now in self.entries and self.entries[now].blob != added.blob:
            self.conflicts.setdefault(now, "has changed since it was added")
        elif now in self.entries:
            self._put(now, None, None)

    def _bring_back(self, path: str, deleted: Entry, step: PastStep) -> None:
        if path not in self.entries:
            self._put(path, deleted, step.permissions_before.get(path))
            if path in step.skipped_before:
                self.stale[path] = step.skipped_before[path]
        elif self.entries[path].blob != deleted.blob:
            self.conflicts.setdefault(path, "exists again, with other content")

    def _revert(self, change: Change, before: Entry, after: Entry, step: PastStep) -> None:
        now = self._now.pop(change.path, change.path)
        # A name that was given later is later work, and stays.
        place = self._now[change.old_path] = change.old_path if now == change.path else now
        if not (ours := self.entries.get(now)):
            if self.entries.get(change.old_path) != before:
                self.conflicts.setdefault(now, "has since been deleted")
        elif reason := step.skipped_before.get(change.old_path):
            self.conflicts.setdefault(now, f"was not stored before step {step.number}: {reason}")
        elif not (merged := self._merged(place, after, ours, before)):
            self.conflicts.setdefault(now, "has later changes in the same place")
        elif place != now and self.entries.get(place, merged) != merged:
            self.conflicts.setdefault(place, "exists again, with other content")
        else:
            bits = self.permissions.get(now)
            if bits == step.permissions_after.get(change.path):
                bits = step.permissions_before.get(change.old_path)
            self._put(now, None, None)
            self._put(place, merged, bits)

    def _merged(self, path: str, base: Entry, ours: Entry, theirs: Entry) -> Entry | None:
        if LINK in (base.mode, ours.mode, theirs.mode):
            return theirs if ours in (base, theirs) else ours if base == theirs else None
        mode = theirs.mode if ours.mode == base.mode else ours.mode
        if ours.blob == base.blob:
            return Entry(theirs.blob, mode)
        content = merge(path, self._read(base.blob), self._read(ours.blob), self._read(theirs.blob))
        return None if content is None else Entry(self._write(content), mode)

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

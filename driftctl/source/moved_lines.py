"""Separates added and removed lines from those that were only moved, reformatted or given new names."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count, filterfalse

from driftctl.model.changes import ChangeOrigin, FileChange, Hunk
from driftctl.model.source import FileKind
from driftctl.model.steps import Change
from driftctl.source.line_diff import line_hunks
from driftctl.source.source_cache import FileVersion, SourceCache
from driftctl.text.lines import is_significant, is_substantial
from driftctl.text.words import NAME

_MAX_CANDIDATES = 12
"""How many old lines are tried for one new line. This bounds the work on a file that repeats one line."""
_PREFIX_LENGTH = 3
_NAME_PARTS = re.compile(f"({NAME.pattern})")
_NO_FILE = FileVersion("", "", b"", FileKind.DATA)


@dataclass(eq=False)
class _LineChanges:
    before: FileVersion
    after: FileVersion
    hunks: Sequence[Hunk]
    added: set[int]
    removed: set[int]
    moved_from: dict[int, tuple[str, int]] = field(default_factory=dict)
    renamed: set[int] = field(default_factory=set)

    def record_move(self, new: range, origin: "_LineChanges", old: range) -> None:
        for offset, line in enumerate(new):
            self.moved_from[line] = (origin.before.path, old[offset * len(old) // len(new)])
        self.added.difference_update(new)
        origin.removed.difference_update(old)


def file_changes(
    changes: Sequence[Change], sources: SourceCache, origin_of: Callable[[Change], ChangeOrigin] | None = None
) -> list[FileChange]:
    diffs = []
    for change in changes:
        before = sources.of(change.old_path, change.before) if change.before else _NO_FILE
        after = sources.of(change.path, change.after) if change.after else _NO_FILE
        hunks = line_hunks(before.raw, after.raw)
        added, removed = {n for hunk in hunks for n in hunk.new}, {n for hunk in hunks for n in hunk.old}
        diffs.append(diff := _LineChanges(before, after, hunks, added, removed))
        for hunk in hunks:
            _mark_reformatted(diff, hunk)
        _mark_renamed(diff)
    _mark_moved(diffs)
    files = []
    for change, diff in zip(changes, diffs, strict=True):
        sides = (change.before and diff.before, change.after and diff.after)
        origin = origin_of(change) if origin_of else ChangeOrigin.AUTHOR
        added_and_removed = sorted(diff.added), sorted(diff.removed)
        files.append(FileChange(*sides, origin, diff.hunks, *added_and_removed, diff.moved_from, diff.renamed))
    return files


def _mark_reformatted(diff: _LineChanges, hunk: Hunk) -> None:
    """Mark lines that are equal once joined, however they are wrapped."""
    if not hunk.old or not hunk.new:
        return
    by_prefix = defaultdict(list)
    for line in reversed(hunk.old):
        by_prefix[diff.before.keys[line][:_PREFIX_LENGTH]].append(line)
    for line in hunk.new:
        if line not in diff.added:
            continue
        key = diff.after.keys[line]
        for candidates in (by_prefix.get(key[:length], []) for length in range(min(len(key), _PREFIX_LENGTH), -1, -1)):
            while candidates and candidates[-1] not in diff.removed:
                candidates.pop()
            joined = (_match_joined(diff, hunk, old, line) for old in candidates[: -_MAX_CANDIDATES - 1 : -1])
            if found := next(filter(None, joined), None):
                diff.record_move(found.new, diff, found.old)
                break


def _match_joined(diff: _LineChanges, hunk: Hunk, old: int, new: int) -> Hunk | None:
    """Return the shortest runs of lines that start at `old` and `new` and have the same text when joined."""
    last_old, last_new = old, new
    ours, theirs = diff.before.keys[last_old], diff.after.keys[last_new]
    if bool(ours) != bool(theirs):
        return None
    while last_old in diff.removed and last_new in diff.added:
        if ours == theirs:
            return Hunk(range(old, last_old + 1), range(new, last_new + 1))
        if theirs.startswith(ours) and (last_old := last_old + 1) in hunk.old:
            ours, theirs = diff.before.keys[last_old], theirs[len(ours) :]
        elif ours.startswith(theirs) and (last_new := last_new + 1) in hunk.new:
            ours, theirs = ours[len(theirs) :], diff.after.keys[last_new]
        else:
            break
    return None


def _mark_renamed(diff: _LineChanges) -> None:
    """Mark lines that differ only in names, if each old name has left the file or its replacement is new to it."""
    if diff.after.kind is not FileKind.CODE:
        return
    names = None
    for old, new in (pair for hunk in diff.hunks for pair in zip(hunk.old, hunk.new, strict=False)):
        if old not in diff.removed or new not in diff.added:
            continue
        ours, theirs = (_NAME_PARTS.split(text.strip()) for text in (diff.before.lines[old], diff.after.lines[new]))
        if ours[::2] != theirs[::2] or diff.before.code.shape_of(old) != diff.after.code.shape_of(new):
            continue
        old_names, new_names = names = names or (set(diff.before.code.tokens), set(diff.after.code.tokens))
        swaps = [(was, now) for was, now in zip(ours[1::2], theirs[1::2], strict=True) if was != now]
        if all(a in old_names and b in new_names and (a not in new_names or b not in old_names) for a, b in swaps):
            diff.record_move(range(new, new + 1), diff, range(old, old + 1))
            diff.renamed.add(new)


def _mark_moved(diffs: Sequence[_LineChanges]) -> None:
    """Mark runs of lines that were removed in one place and added in another."""
    removed_by_key = defaultdict(list)
    for diff in reversed(diffs):
        for line in sorted(diff.removed, reverse=True):
            removed_by_key[diff.before.keys[line]].append((diff, line))
    for diff in diffs if removed_by_key else ():
        for line in sorted(diff.added):
            key = diff.after.keys[line]
            if line not in diff.added or key not in removed_by_key or not is_significant(key):
                continue
            candidates = removed_by_key[key]
            while candidates and candidates[-1][1] not in candidates[-1][0].removed:
                candidates.pop()
            recent = candidates[: -_MAX_CANDIDATES - 1 : -1]
            if runs := [(it, _equal_run(diff, line, it, old)) for it, old in recent if old in it.removed]:
                origin, run = max(runs, key=lambda it: len(it[1].new))
                if origin is diff or is_substantial([diff.after.keys[n] for n in run.new]):
                    diff.record_move(run.new, origin, run.old)


def _equal_run(diff: _LineChanges, new: int, origin: _LineChanges, old: int) -> Hunk:
    """Extend a match between an added line and a removed line as far as possible in both directions."""
    new_keys, old_keys = diff.after.keys, origin.before.keys

    def matches(n: int) -> bool:
        return new + n in diff.added and old + n in origin.removed and new_keys[new + n] == old_keys[old + n]

    start, stop = (next(filterfalse(matches, count(step, step))) for step in (-1, 1))
    return Hunk(range(old + start + 1, old + stop), range(new + start + 1, new + stop))

"""Which lines of a change are new or gone, and which only moved, were reformatted or got new names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from driftctl.model.changes import ChangeOrigin, FileChange, Hunk
from driftctl.model.source import FileKind
from driftctl.model.steps import Change
from driftctl.source.line_diff import line_hunks
from driftctl.source.source_cache import FileVersion, Sources
from driftctl.text.lines import is_substantial, is_telling
from driftctl.text.words import NAME

_TRIES = 12
"""Places to try for one line. It bounds the work on files made of one repeated line."""
_PREFIX = 3
_NAME_PARTS = re.compile(f"({NAME.pattern})")


@dataclass(eq=False)
class _LineChanges:
    before: FileVersion | None
    after: FileVersion | None
    hunks: Sequence[Hunk]
    added: set[int]
    removed: set[int]
    carried: dict[int, tuple[str, int]] = field(default_factory=dict)

    @property
    def old_keys(self) -> Sequence[str]:
        return self.before.keys if self.before else ()

    @property
    def new_keys(self) -> Sequence[str]:
        return self.after.keys if self.after else ()

    def take(self, new: range, origin: "_LineChanges", old: range) -> None:
        assert origin.before
        for offset, line in enumerate(new):
            self.carried[line] = (origin.before.path, old[offset * len(old) // len(new)])
        self.added.difference_update(new)
        origin.removed.difference_update(old)


def file_changes(
    changes: Sequence[Change],
    sources: Sources,
    maker_of: Callable[[Change], ChangeOrigin] = lambda _: ChangeOrigin.AUTHOR,
) -> list[FileChange]:
    flows = []
    for change in changes:
        before = sources.of(change.old_path, change.before) if change.before else None
        after = sources.of(change.path, change.after) if change.after else None
        hunks = line_hunks(before.raw if before else b"", after.raw if after else b"")
        added, removed = {n for hunk in hunks for n in hunk.new}, {n for hunk in hunks for n in hunk.old}
        flows.append(_LineChanges(before, after, hunks, added, removed))
    for flow in flows:
        for hunk in flow.hunks:
            _carry_reformatted(flow, hunk)
        _carry_renamed(flow)
    _carry_moved(flows)
    return [
        FileChange(it.before, it.after, maker_of(change), it.hunks, sorted(it.added), sorted(it.removed), it.carried)
        for change, it in zip(changes, flows, strict=True)
    ]


def _carry_reformatted(flow: _LineChanges, hunk: Hunk) -> None:
    """Lines that read the same once they are joined, however they are wrapped."""
    if not hunk.old or not hunk.new:
        return
    starting = defaultdict(list)
    for line in reversed(hunk.old):
        starting[flow.old_keys[line][:_PREFIX]].append(line)
    for line in hunk.new:
        if line not in flow.added:
            continue
        key = flow.new_keys[line]
        for places in (starting.get(key[:length], []) for length in range(min(len(key), _PREFIX), -1, -1)):
            while places and places[-1] not in flow.removed:
                places.pop()
            joined = (
                _joined(flow, range(old, hunk.old.stop), range(line, hunk.new.stop))
                for old in places[: -_TRIES - 1 : -1]
            )
            if found := next(filter(None, joined), None):
                flow.take(found.new, flow, found.old)
                break


def _joined(flow: _LineChanges, old: range, new: range) -> Hunk | None:
    """The shortest starts of the two ranges that have the same text."""
    olds, news = iter(old), iter(new)
    last_old, last_new = next(olds), next(news)
    ours, theirs = flow.old_keys[last_old], flow.new_keys[last_new]
    if bool(ours) != bool(theirs):
        return None
    while last_old in flow.removed and last_new in flow.added:
        if ours == theirs:
            return Hunk(range(old.start, last_old + 1), range(new.start, last_new + 1))
        if theirs.startswith(ours) and (last_old := next(olds, -1)) >= 0:
            ours, theirs = flow.old_keys[last_old], theirs[len(ours) :]
        elif ours.startswith(theirs) and (last_new := next(news, -1)) >= 0:
            ours, theirs = ours[len(theirs) :], flow.new_keys[last_new]
        else:
            break
    return None


def _carry_renamed(flow: _LineChanges) -> None:
    """Lines that differ only in names, where the old name has left the file and the new one has just come."""
    if not flow.before or not flow.after or flow.after.kind is not FileKind.CODE:
        return
    pairs = [
        (old, new)
        for hunk in flow.hunks
        for old, new in zip(hunk.old, hunk.new, strict=False)
        if old in flow.removed and new in flow.added
    ]
    names: tuple[set[str], set[str]] | None = None
    for old, new in pairs:
        ours, theirs = (_NAME_PARTS.split(text.strip()) for text in (flow.before.lines[old], flow.after.lines[new]))
        if ours[::2] != theirs[::2] or flow.before.code.shape_of(old) != flow.after.code.shape_of(new):
            continue
        names = names or (set(flow.before.code.tokens), set(flow.after.code.tokens))
        swaps = [(was, now) for was, now in zip(ours[1::2], theirs[1::2], strict=True) if was != now]
        if all(
            was in names[0] and now in names[1] and (was not in names[1] or now not in names[0]) for was, now in swaps
        ):
            flow.take(range(new, new + 1), flow, range(old, old + 1))


def _carry_moved(flows: Sequence[_LineChanges]) -> None:
    """Runs of lines that left one place and arrived in another."""
    places = defaultdict(list)
    for flow in reversed(flows):
        for line in sorted(flow.removed, reverse=True):
            places[flow.old_keys[line]].append((flow, line))
    for flow in flows if places else ():
        for line in sorted(flow.added):
            key = flow.new_keys[line]
            if line not in flow.added or key not in places or not is_telling(key):
                continue
            candidates = places[key]
            while candidates and candidates[-1][1] not in candidates[-1][0].removed:
                candidates.pop()
            found = max(_runs(flow, line, candidates[: -_TRIES - 1 : -1]), key=lambda it: len(it[1].new), default=None)
            if found and (found[0] is flow or is_substantial([flow.new_keys[n] for n in found[1].new])):
                flow.take(found[1].new, found[0], found[1].old)


def _runs(
    flow: _LineChanges, line: int, candidates: Sequence[tuple[_LineChanges, int]]
) -> Iterator[tuple[_LineChanges, Hunk]]:
    for origin, old in candidates:
        if old not in origin.removed:
            continue
        new_keys, old_keys = flow.new_keys, origin.old_keys
        reach = {}
        for direction in (-1, 1):
            n = direction
            while line + n in flow.added and old + n in origin.removed and new_keys[line + n] == old_keys[old + n]:
                n += direction
            reach[direction] = n
        yield origin, Hunk(range(old + reach[-1] + 1, old + reach[1]), range(line + reach[-1] + 1, line + reach[1]))

"""Pairing deleted files with added ones, in time that grows with their lines and not with their pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from driftctl.model.steps import LINK, Change, Entry
from driftctl.source.source_cache import Blobs
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename
from driftctl.text.decoding import is_binary
from driftctl.text.lines import keys_of, telling_hashes
from driftctl.text.similarity import name_likeness

_SHARED = 0.5
"""Of the larger file's lines, as in git."""
_SHARED_UNDER_ONE_NAME = 0.3
_COMMON_LINE = 20
_LARGEST = 1 << 20


def pair_renames(changes: Sequence[Change], blobs: Blobs) -> list[Change]:
    deleted = {change.path: change.before for change in changes if change.before and not change.after}
    added = {change.path: change.after for change in changes if change.after and not change.before}
    origins: dict[str, str] = {}
    for candidates in (_identical, _similar):
        if not deleted or not added:
            break
        try:
            pairs = list(candidates(deleted, added, blobs))
        except DriftError:  # A damaged blob must not keep later steps out of the index.
            pairs = []
        for old, new in pairs:
            if old in deleted and new in added:
                origins[new] = old
                del deleted[old], added[new]
    before = {change.path: change.before for change in changes}
    moved = set(origins.values())
    return [
        Change(it.path, origins[it.path], before[origins[it.path]], it.after) if it.path in origins else it
        for it in changes
        if it.path not in moved
    ]


def _identical(deleted: dict[str, Entry], added: dict[str, Entry], blobs: Blobs) -> Iterator[tuple[str, str]]:
    """Files that keep more of their path come first. Empty files are all alike, so they must keep their name."""
    for parts in (2, 1, 0):
        waiting = defaultdict(list)
        for path in sorted(deleted, reverse=True):
            waiting[deleted[path].blob, *path.split("/")[::-1][:parts]].append(path)
        for path, entry in added.items():
            if (olds := waiting.get((entry.blob, *path.split("/")[::-1][:parts]))) and (
                parts or blobs.size(entry.blob)
            ):
                yield olds.pop(), path


def _similar(deleted: dict[str, Entry], added: dict[str, Entry], blobs: Blobs) -> Iterator[tuple[str, str]]:
    def lines(entry: Entry) -> frozenset[int]:
        if entry.mode == LINK or blobs.size(entry.blob) > _LARGEST or is_binary(raw := blobs.read(entry.blob)):
            return frozenset()
        return telling_hashes(keys_of(raw))

    old_lines = {path: lines(entry) for path, entry in deleted.items()}
    holders = defaultdict(list)
    for path, hashes in old_lines.items():
        for line in hashes:
            holders[line].append(path)
    scored = []
    for new, entry in added.items():
        hashes = lines(entry)
        votes = Counter(old for line in hashes if len(olds := holders.get(line, ())) <= _COMMON_LINE for old in olds)
        for old in sorted(votes, key=lambda old: (-votes[old], old))[:5]:
            share = len(hashes & old_lines[old]) / max(len(hashes), len(old_lines[old]))
            if share >= (_SHARED_UNDER_ONE_NAME if basename(old) == basename(new) else _SHARED):
                scored.append((-share - name_likeness(basename(old), basename(new)) / 5, old, new))
    for _, old, new in sorted(scored):
        yield old, new

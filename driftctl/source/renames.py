"""Detects renamed files, in time proportional to their lines rather than to the number of pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from driftctl.model.steps import LINK, Change, Entry
from driftctl.source.source_cache import Blobs
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename
from driftctl.text.decoding import is_binary
from driftctl.text.lines import line_keys, significant_hashes
from driftctl.text.similarity import name_similarity

_MIN_SHARED = 0.5
"""The share of the larger file's lines that both files must have, as in git."""
_MIN_SHARED_WITH_SAME_NAME = 0.3
_MAX_LINE_FILES = 20
_MAX_FILE_SIZE = 1 << 20


def pair_renames(changes: Sequence[Change], blobs: Blobs) -> list[Change]:
    deleted = {change.path: change.before for change in changes if change.before and not change.after}
    added = {change.path: change.after for change in changes if change.after and not change.before}
    renames: dict[str, Change] = {}
    for find_pairs in (_identical_pairs, _similar_pairs):
        if not deleted or not added:
            break
        try:
            pairs = list(find_pairs(deleted, added, blobs))
        except DriftError:  # A damaged blob must not keep later steps out of the index.
            pairs = []
        for old, new in pairs:
            if old in deleted and new in added:
                renames[new] = Change(new, old, deleted.pop(old), added.pop(new))
    old_paths = {rename.old_path for rename in renames.values()}
    return [renames.get(change.path, change) for change in changes if change.path not in old_paths]


def _identical_pairs(deleted: dict[str, Entry], added: dict[str, Entry], blobs: Blobs) -> Iterator[tuple[str, str]]:
    """Yield pairs that share more of their path first. Empty files are all equal, so their names must match."""
    for parts in (2, 1, 0):
        unpaired = defaultdict(list)
        for path in sorted(deleted, reverse=True):
            unpaired[deleted[path].blob, *path.split("/")[::-1][:parts]].append(path)
        for path, entry in added.items():
            olds = unpaired.get((entry.blob, *path.split("/")[::-1][:parts]))
            if olds and (parts or blobs.size(entry.blob)):
                yield olds.pop(), path


def _similar_pairs(deleted: dict[str, Entry], added: dict[str, Entry], blobs: Blobs) -> Iterator[tuple[str, str]]:
    def line_hashes(entry: Entry) -> frozenset[int]:
        if entry.mode == LINK or blobs.size(entry.blob) > _MAX_FILE_SIZE or is_binary(raw := blobs.read(entry.blob)):
            return frozenset()
        return significant_hashes(line_keys(raw))

    old_lines = {path: line_hashes(entry) for path, entry in deleted.items()}
    by_line = defaultdict(list)
    for path, hashes in old_lines.items():
        for line in hashes:
            by_line[line].append(path)
    scored = []
    for new, entry in added.items():
        hashes = line_hashes(entry)
        votes = Counter(old for line in hashes if len(olds := by_line.get(line, ())) <= _MAX_LINE_FILES for old in olds)
        for old in sorted(votes, key=lambda old: (-votes[old], old))[:5]:
            share = len(hashes & old_lines[old]) / max(len(hashes), len(old_lines[old]))
            if share >= (_MIN_SHARED_WITH_SAME_NAME if basename(old) == basename(new) else _MIN_SHARED):
                scored.append((-share - name_similarity(basename(old), basename(new)) / 5, old, new))
    for _, old, new in sorted(scored):
        yield old, new

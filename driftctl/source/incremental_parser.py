"""Parses each version of a file incrementally, reusing the tree and the outline of the previous version."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from io import SEEK_CUR, BytesIO
from itertools import islice

from tree_sitter import Parser, Tree

from driftctl.source.line_diff import line_hunks
from driftctl.source.outline_reuse import Edit, OutlineEntry, Reuse, plan_reuse

_MAX_CACHED_BYTES = 1 << 20
"""This counts source text. The trees take about thirty times as much memory."""
_MAX_UNSHARED = 0.25


@dataclass
class ParsedVersion:
    raw: bytes
    tree: Tree
    entries: Sequence[OutlineEntry] | None = None
    """Set by whoever makes the outline."""
    reuse: Reuse | None = None
    previous: "ParsedVersion | None" = None
    """The version before it, which is often needed next. It is kept only if the two share most of their tree."""


class IncrementalParser:
    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, Parser], ParsedVersion] = OrderedDict()
        self._free_bytes = _MAX_CACHED_BYTES

    def parse(self, parser: Parser, path: str, raw: bytes, *, for_outline: bool = False) -> ParsedVersion:
        """Parse a version. One with errors is parsed from scratch, because error recovery depends on the old tree."""
        earlier = self._latest.get((path, parser))
        if earlier and earlier.previous and earlier.previous.raw == raw and not for_outline:
            return earlier.previous
        self._latest.pop((path, parser), None)
        self._free_bytes += len(earlier.raw) if earlier else 0
        version = earlier and _parse_again(parser, earlier, raw, for_outline=for_outline)
        if not version or version.tree.root_node.has_error:
            version = ParsedVersion(raw, parser.parse(raw))
        is_better = not version.tree.root_node.has_error and (for_outline or not (earlier and earlier.entries))
        if kept := version if is_better else earlier:
            self._latest[path, parser] = kept
            self._free_bytes -= len(kept.raw)
        while self._free_bytes < 0:
            self._free_bytes += len(self._latest.popitem(last=False)[1].raw)
        return version


def _parse_again(parser: Parser, earlier: ParsedVersion, raw: bytes, *, for_outline: bool) -> ParsedVersion:
    if earlier.raw == raw:
        return earlier
    version = ParsedVersion(raw, edited := earlier.tree.copy())
    old_file, new_file, row, edits = BytesIO(earlier.raw), BytesIO(raw), 0, []
    for old, new in line_hunks(earlier.raw, raw):
        unchanged_bytes = sum(map(len, islice(new_file, new.start - row)))
        old_file.seek(unchanged_bytes, SEEK_CUR)
        old_start, start, row = old_file.tell(), new_file.tell(), new.stop
        texts = b"".join(islice(old_file, len(old))), b"".join(islice(new_file, len(new)))
        old_point, new_point = ((new.start + it.count(b"\n"), len(it) - it.rfind(b"\n") - 1) for it in texts)
        edited.edit(start, start + len(texts[0]), new_file.tell(), (new.start, 0), old_point, new_point)
        edits.append(Edit(old_start, old_file.tell(), start, new_file.tell(), new.stop - old.stop))
    version.tree = parser.parse(raw, edited)
    if sum(it.old_stop - it.old_start for it in edits) < _MAX_UNSHARED * len(raw):
        version.previous = ParsedVersion(earlier.raw, earlier.tree)
    if for_outline and earlier.entries:
        changed = [(it.start_byte, it.end_byte) for it in edited.changed_ranges(version.tree)]
        version.reuse = plan_reuse(earlier.entries, edits, changed)
    return version

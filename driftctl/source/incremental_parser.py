"""Parses each version of a file incrementally, reusing the tree of the previous version."""

from collections import OrderedDict
from itertools import accumulate, count
from operator import add

from tree_sitter import Parser, Tree

from driftctl.source.line_diff import line_hunks

_MAX_CACHED_BYTES = 1 << 20
"""This counts source text. The trees take about thirty times as much memory."""


class IncrementalParser:
    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, Parser], tuple[bytes, Tree]] = OrderedDict()
        self._free_bytes = _MAX_CACHED_BYTES

    def parse(self, parser: Parser, path: str, raw: bytes) -> Tree:
        """Parse a version. One with errors is parsed from scratch, because error recovery depends on the old tree."""
        tree = None
        if earlier := self._latest.pop((path, parser), None):
            self._free_bytes += len(earlier[0])
            old, tree = earlier
            tree = tree if old == raw else parser.parse(raw, _edit_tree(old, tree.copy(), raw))
        if tree is None or tree.root_node.has_error:
            tree = parser.parse(raw)
        if not tree.root_node.has_error:
            self._latest[path, parser] = raw, tree
            self._free_bytes -= len(raw)
        while self._free_bytes < 0:
            self._free_bytes += len(self._latest.popitem(last=False)[1][0])
        return tree


def _edit_tree(old: bytes, tree: Tree, new: bytes) -> Tree:
    old_starts, new_starts = _line_starts(old), _line_starts(new)
    for hunk in reversed(line_hunks(old, new)):
        start, row = old_starts[hunk.old.start], hunk.old.start
        texts = old[start : old_starts[hunk.old.stop]], new[new_starts[hunk.new.start] : new_starts[hunk.new.stop]]
        old_point, new_point = ((row + text.count(b"\n"), len(text) - text.rfind(b"\n") - 1) for text in texts)
        tree.edit(start, start + len(texts[0]), start + len(texts[1]), (row, 0), old_point, new_point)
    return tree


def _line_starts(raw: bytes) -> list[int]:
    """Return the offset of each line, followed by the end of the file."""
    return [*map(add, accumulate(map(len, raw.split(b"\n")[:-1]), initial=0), count()), len(raw)]

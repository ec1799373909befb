"""Parsing one version of a file after another, from the tree of the one before."""

from collections import OrderedDict
from itertools import accumulate

from tree_sitter import Parser, Tree

from driftctl.source.line_diff import line_hunks

_KEPT_BYTES = 2 << 20
"""Of source text. Its trees take some thirty times as much."""


class Reparser:
    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, Parser], tuple[bytes, Tree]] = OrderedDict()
        self._room = _KEPT_BYTES

    def parse(self, parser: Parser, path: str, raw: bytes) -> Tree:
        """How the parser gets past an error depends on the old tree, so a file with one is parsed afresh."""
        tree = None
        if earlier := self._latest.pop((path, parser), None):
            self._room += len(earlier[0])
            tree = parser.parse(raw, _edited(*earlier, raw))
        if tree is None or tree.root_node.has_error:
            tree = parser.parse(raw)
        if not tree.root_node.has_error:
            self._latest[path, parser] = raw, tree
            self._room -= len(raw)
        while self._room < 0:
            self._room += len(self._latest.popitem(last=False)[1][0])
        return tree


def _edited(old: bytes, tree: Tree, new: bytes) -> Tree:
    was, now = _Lines(old), _Lines(new)
    for hunk in reversed(line_hunks(old, new)):
        start, start_point = was.start_of(hunk.old.start)
        old_end, old_point = was.start_of(hunk.old.stop)
        added = new[now.start_of(hunk.new.start)[0] : now.start_of(hunk.new.stop)[0]]
        new_point = start_point[0] + added.count(b"\n"), len(added) - added.rfind(b"\n") - 1
        tree.edit(start, old_end, start + len(added), start_point, old_point, new_point)
    return tree


class _Lines:
    def __init__(self, raw: bytes) -> None:
        self._lengths = [0, *accumulate(map(len, raw.split(b"\n")))]

    def start_of(self, line: int) -> tuple[int, tuple[int, int]]:
        """The offset, and the row and column. After a last line with no line end, those of the end of the file."""
        if line < len(self._lengths) - 1:
            return self._lengths[line] + line, (line, 0)
        return self._lengths[line] + line - 1, (line - 1, self._lengths[line] - self._lengths[line - 1])

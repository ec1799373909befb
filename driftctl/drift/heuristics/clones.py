"""What counts as a copy: which new lines of one file repeat which lines of another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from driftctl.config.settings import Settings
from driftctl.model.changes import FileChange
from driftctl.model.source import FileKind, Function, Source
from driftctl.text.fingerprints import Alignment, agreement, alignments, blocks_among, content_lines, token_count
from driftctl.text.lexer import CONTROL, LITERAL, NAME
from driftctl.text.lines import is_telling, runs

_DATA_LINE = re.compile(rf"(?:[{LITERAL},:=()\[\]{{}}.;*&?<>|-]|{NAME}(?!\())*")
_CONSISTENT = 0.85
_SAME_IN_A_FRAGMENT = 0.7
"""Part of a function has the shape of much unrelated code, so it must also share most of its words."""
_SAME_IN_A_STRAIGHT_FUNCTION, _LONG = 0.15, 80
"""So has a whole function without a branch or a loop, unless it has this many tokens."""
_SAME_IN_A_LIST = 0.95
"""Code that is mostly data, or one statement over and over, is a copy only as a whole function, word for word."""
_DENSE = 0.88
"""With more than one edit, a copy must be this much of its stretch, or it is idioms strung together."""
_WHOLE = 0.8
_LONGEST_GAP = 2


@dataclass(frozen=True)
class Copy:
    lines: range
    original: Source
    original_lines: range
    size: int
    """In tokens."""
    exact: bool


class NewCode:
    """The lines that a step added to one file."""

    def __init__(self, file: FileChange, settings: Settings) -> None:
        self.source = file.source
        self._before = file.before
        self._added = set(file.added)
        self._settings = settings

    @cached_property
    def lines(self) -> set[int]:
        """Those that could be part of a copy."""
        if self.source.nature is not FileKind.CODE:
            return self._added
        code, keys = self.source.code, self.source.keys
        # A diff may count the closing bracket of a new function as the old one before it.
        closers = {n for run in runs(sorted(self._added)) for n in range(run.stop, min(run.stop + 2, len(keys)))}
        lines = {n for n in self._added.union(n for n in closers if not is_telling(keys[n])) if code.shape_of(n)}
        for function in {self._owners.get(line) for line in lines}:
            if function and self._is_one_liner(function):
                lines.difference_update(function.lines)
        return lines.difference(self.source.imports)

    def copies_of(self, other: Source) -> Iterator[Copy]:
        if other.nature is not FileKind.CODE:
            yield from self._text_copies(other)
            return
        for alignment in alignments(self.source.code, other.code, self.lines):
            if sum(length for _, _, length in alignment.pieces) >= self._settings.repeat_tokens:
                yield from self._code_copies(alignment, other)

    @cached_property
    def _owners(self) -> Mapping[int, Function]:
        """The innermost function on each line, less inner ones that are too short to be a copy themselves."""
        least = self._settings.repeat_lines
        functions = [it for it in self.source.outline.functions if not it.nested or len(it.lines) >= least]
        return {line: function for function in functions for line in function.lines}

    def _is_one_liner(self, function: Function) -> bool:
        shapes = [self.source.code.shape_of(line) for line in function.lines if is_telling(self.source.keys[line])]
        statements = [shape for shape in shapes if shape and shape[0] not in "@#"]
        return len(statements) <= 2 and CONTROL.isdisjoint("".join(statements))

    def _code_copies(self, alignment: Alignment, other: Source) -> Iterator[Copy]:
        code, pairs = self.source.code, alignment.pairs()
        matched = Counter(map(code.line_of, pairs))
        lines = [n for n in sorted(matched) if n in self.lines and matched[n] > 0.6 * len(code.shape_of(n))]
        for stretch in self._stretches(lines):
            kept = {at: pairs[at] for n in stretch for at in range(code.starts[n], code.starts[n + 1]) if at in pairs}
            if other is self.source:
                # Code that repeats itself line after line is a list, and a copy cannot overlap its original.
                first = min(kept)
                kept = {at: there for at, there in kept.items() if at - first < abs(kept[first] - first)}
                stretch = [n for n in stretch if code.starts[n] <= max(kept)]
            if len(stretch) < self._settings.repeat_lines or not _is_dense(pairs, min(kept), max(kept)):
                continue
            original = range(other.code.line_of(min(kept.values())), other.code.line_of(max(kept.values())) + 1)
            if self._is_copy(stretch, kept, other, original):
                exact = all(code.tokens[at] == other.code.tokens[there] for at, there in kept.items())
                yield Copy(range(stretch[0], stretch[-1] + 1), other, original, len(kept), exact)

    def _stretches(self, lines: Sequence[int]) -> Iterator[list[int]]:
        """Split where more than an edited line or two comes between."""
        stretch: list[int] = []
        for line in (*lines, None):
            between = range(stretch[-1] + 1, line) if stretch and line is not None else ()
            if stretch and (line is None or sum(bool(self.source.code.shape_of(n)) for n in between) > _LONGEST_GAP):
                if trimmed := self._without_ragged_ends(stretch):
                    yield trimmed
                stretch = []
            if line is not None:
                stretch.append(line)

    def _without_ragged_ends(self, lines: Sequence[int]) -> list[int]:
        """The end of one function and the start of the next do not add up to a copy."""
        counts = Counter(self._owners.get(line) for line in lines)
        ragged = {
            owner
            for owner in (self._owners.get(lines[0]), self._owners.get(lines[-1]))
            if owner
            and counts[owner] < min(self._settings.repeat_lines, _WHOLE * len(self.lines.intersection(owner.lines)))
        }
        is_one_function = len({it for it in counts if it and not it.nested}) < 2 and any(
            it and it.nested for it in counts
        )
        return [line for line in lines if is_one_function or self._owners.get(line) not in ragged]

    def _is_copy(self, lines: Sequence[int], pairs: dict[int, int], other: Source, original: range) -> bool:
        code = self.source.code
        shapes = [code.shape_of(line) for line in lines if is_telling(self.source.keys[line])]
        logic = [shape for shape in shapes if not _DATA_LINE.fullmatch(shape)]
        if len(pairs) < self._settings.repeat_tokens or len(logic) < 3:
            return False
        branches = not CONTROL.isdisjoint("".join(logic)) or "?" in "".join(logic)
        outside = sum(line not in self._owners for line in lines)
        is_script = sum(not self.source.lines[line][:1].isspace() for line in lines) > len(lines) / 2
        if outside > len(lines) / 2 and CONTROL.isdisjoint("".join(logic)) and not is_script:
            return False  # Declarations, such as the fields of a class.
        shape = code.shape[min(pairs) : max(pairs) + 1]
        if self._before and self._before.code.shape.count(shape) >= code.shape.count(shape):
            return False  # An old copy, edited.
        agreed = agreement(code, other.code, pairs)
        if agreed.consistent < _CONSISTENT:
            return False
        if len(logic) < len(shapes) / 3 or len(set(shapes)) < 4:
            return agreed.same >= _SAME_IN_A_LIST and self._holds_a_function(other, original)
        if agreed.same >= _SAME_IN_A_FRAGMENT:
            return True
        is_distinctive = branches or len(pairs) >= _LONG or agreed.same >= _SAME_IN_A_STRAIGHT_FUNCTION
        return is_distinctive and self._holds_a_function(other, original)

    def _holds_a_function(self, source: Source, lines: range) -> bool:
        """Nearly all of one that is large enough to be a copy by itself."""
        for function in source.outline.functions:
            own = (
                [line for line in function.lines if source.code.shape_of(line)]
                if function.start_line <= lines.stop
                else []
            )
            if len(own) >= self._settings.repeat_lines and sum(line in lines for line in own) >= _WHOLE * len(own):
                return True
        return False

    def _text_copies(self, other: Source) -> Iterator[Copy]:
        theirs = content_lines(other.path, other.text)
        places = defaultdict(list)
        for position, (_, text) in enumerate(theirs):
            places[text].append(position)
        for block in blocks_among(content_lines(self.source.path, self.source.text), self._added):
            at = 0
            while at < len(block):
                found = ((_shared(block, at, theirs, it, other is self.source), it) for it in places[block[at][1]][:20])
                length, there = max(found, default=(0, 0))
                texts = [text for _, text in block[at : at + length]]
                size = token_count(texts)
                if len(set(texts)) >= self._settings.repeat_lines and size >= self._settings.repeat_tokens:
                    lines = range(block[at][0], block[at + length - 1][0] + 1)
                    yield Copy(lines, other, range(theirs[there][0], theirs[there + length - 1][0] + 1), size, True)
                at += max(1, length)


def _is_dense(pairs: Mapping[int, int], first: int, last: int) -> bool:
    inside = sorted((at, there) for at, there in pairs.items() if first <= at <= last)
    edits = sum((at + 1, there + 1) != following for (at, there), following in pairwise(inside))
    return edits <= 1 or len(inside) >= _DENSE * max(last - first, inside[-1][1] - inside[0][1])


def _shared(
    ours: Sequence[tuple[int, str]], here: int, theirs: Sequence[tuple[int, str]], there: int, one_file: bool
) -> int:
    """How many lines are the same from two places on, before one run reaches the other."""
    length = 0
    while here + length < len(ours) and there + length < len(theirs):
        (our_line, our), (their_line, their) = ours[here + length], theirs[there + length]
        if our != their or (one_file and (our_line == theirs[there][0] or their_line == ours[here][0])):
            break
        length += 1
    return length

"""Clone detection: finds the new lines of a file that repeat lines of the same file or another."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from driftctl.model.changes import FileChange
from driftctl.model.source import FileKind, Function, Source
from driftctl.text.fingerprints import (
    Alignment,
    blocks_within,
    content_lines,
    find_alignments,
    token_agreement,
    token_count,
)
from driftctl.text.lexer import CONTROL, LITERAL, NAME
from driftctl.text.lines import consecutive_ranges, is_significant

_DATA_LINE = re.compile(rf"(?:[{LITERAL},:=()\[\]{{}}.;*&?<>|-]|{NAME}(?!\())*")
_MIN_CONSISTENT_NAMES = 0.85
_MIN_SAME_CALLS = 0.7
"""Code of the same shape that calls other functions, such as error handling, does another job."""
_MIN_SAME_IN_FRAGMENT = 0.7
"""Part of a function has the same shape as much unrelated code, so most of its names and literals must match too."""
_MIN_SAME_IN_BRANCHLESS, _LONG_FUNCTION_TOKENS = 0.15, 80
"""A whole function without a branch or loop also has a common shape, so some names must match unless it is long."""
_MIN_SAME_IN_DATA = 0.95
"""Code that is mostly data, or one repeated statement, is a copy only if a whole function matches word for word."""
_MIN_DENSITY = 0.88
"""With more than one edit, this share of the tokens must match. Less than that is just a series of common idioms."""
_WHOLE_FUNCTION_SHARE = 0.8
_MAX_GAP_LINES = 2
_IDIOM_COUNT = 2
_MIN_LOGIC_LINES = 3
_MAX_LOOKS = 16
"""How many matches are examined for one stretch of new code, which keeps the search linear in the new code."""


@dataclass(frozen=True)
class Copy:
    lines: range
    original: Source
    original_lines: range
    tokens: int
    exact: bool
    is_whole: bool = False
    """Whether it covers nearly all of a function, on either side."""


class CopyFinder:
    """Finds copies among the lines that a step added to one file."""

    def __init__(self, file: FileChange, min_lines: int, min_tokens: int) -> None:
        self.source = file.source
        self._before = file.before
        self._added = set(file.added)
        self._min_lines, self._min_tokens = min_lines, min_tokens
        self._line_counts: dict[Source, Counter[tuple[str, ...]]] = {}
        self._looks: Counter[int] = Counter()

    @cached_property
    def lines(self) -> set[int]:
        """The added lines that could be part of a copy."""
        if self.source.kind is not FileKind.CODE:
            return self._added
        code, keys = self.source.code, self.source.keys
        # A diff may match a new function's closing bracket with an old one, so it does not show as added.
        ends = (run.stop for run in consecutive_ranges(sorted(self._added)))
        closers = {n for end in ends for n in (end, end + 1) if n < len(keys) and not is_significant(keys[n])}
        lines = {n for n in self._added | closers if code.shape_of(n)}
        for function in {self._function_at.get(line) for line in lines}:
            if function and self._is_one_liner(function):
                lines.difference_update(function.lines)
        return lines.difference(self.source.imports)

    @property
    def may_find_copies(self) -> bool:
        return self.source.kind is not FileKind.CODE or len(self._logic_lines) >= _MIN_LOGIC_LINES

    def find_copies(self, other: Source) -> Iterator[Copy]:
        if other.kind is not FileKind.CODE:
            yield from self._text_copies(other)
            return
        if not self.may_find_copies:
            return
        for alignment in find_alignments(self.source, other, self._wanted):
            if sum(length for _, _, length in alignment.pieces) >= self._min_tokens and self._claim(alignment):
                yield from self._code_copies(alignment, other)

    def _claim(self, alignment: Alignment) -> bool:
        """Return whether a match is worth a closer look, and if so count that against its lines."""
        first, last = map(self.source.code.line_of, (alignment.span.start, alignment.span.stop - 1))
        logic = self._logic_lines[bisect_left(self._logic_lines, first) : bisect_right(self._logic_lines, last)]
        if len(logic) < _MIN_LOGIC_LINES or sum(map(self._looks.__getitem__, logic)) >= _MAX_LOOKS * len(logic):
            return False
        self._looks.update(logic)
        for line in (n for n in logic if self._looks[n] == _MAX_LOOKS and n in self._fingerprints):
            self._wanted[self._fingerprints[line]].discard(line)
        return True

    @cached_property
    def _logic_lines(self) -> list[int]:
        """The lines that could be part of a copy and are more than data, in order."""
        code, keys = self.source.code, self.source.keys
        return [n for n in sorted(self.lines) if not _DATA_LINE.fullmatch(code.shape_of(n)) and is_significant(keys[n])]

    @cached_property
    def _wanted(self) -> Mapping[int, set[int]]:
        """The lines at which a match may start, by fingerprint."""
        wanted = defaultdict(set)
        for line, fingerprint in self._fingerprints.items():
            wanted[fingerprint].add(line)
        return wanted

    @cached_property
    def _fingerprints(self) -> Mapping[int, int]:
        return {line: it for it, line in self.source.fingerprints if line in self.lines}

    def rare_tokens(self, copy: Copy) -> int:
        """Count the copy's tokens, without lines that are idioms: those that the two files also have elsewhere."""
        places = [(self.source, copy.lines), (copy.original, copy.original_lines)]
        inside = Counter(_without_literals(source, n) for source, lines in places for n in lines)
        totals = [self._count_lines(source) for source in {self.source, copy.original}]
        ours = (_without_literals(self.source, n) for n in copy.lines)
        return sum(len(line) for line in ours if sum(it[line] for it in totals) - inside[line] < _IDIOM_COUNT)

    def _count_lines(self, source: Source) -> Counter[tuple[str, ...]]:
        if source not in self._line_counts:
            self._line_counts[source] = Counter(_without_literals(source, n) for n in range(len(source.lines)))
        return self._line_counts[source]

    @cached_property
    def _function_at(self) -> Mapping[int, Function]:
        """The innermost function on each line, ignoring nested functions that are too short to be a copy themselves."""
        min_lines = self._min_lines
        functions = [it for it in self.source.outline.functions if not it.nested or len(it.lines) >= min_lines]
        return {line: function for function in functions for line in function.lines}

    def _is_one_liner(self, function: Function) -> bool:
        shapes = [self.source.code.shape_of(line) for line in function.lines if is_significant(self.source.keys[line])]
        statements = [shape for shape in shapes if shape and shape[0] not in "@#"]
        return len(statements) <= 2 and CONTROL.isdisjoint("".join(statements))

    def _code_copies(self, alignment: Alignment, other: Source) -> Iterator[Copy]:
        code, starts, pairs = self.source.code, self.source.code.starts, alignment.pairs()
        matched = Counter(map(code.line_of, pairs))
        lines = [n for n in sorted(matched) if n in self.lines and matched[n] > 0.6 * len(code.shape_of(n))]
        for group in filter(None, map(self._trim_partial_functions, self._split_at_gaps(lines))):
            kept = {here: pairs[here] for n in group for here in range(starts[n], starts[n + 1]) if here in pairs}
            if other is self.source:
                # A copy cannot overlap its original. Code that does is a list of similar lines.
                first = min(kept)
                kept = {here: there for here, there in kept.items() if here - first < abs(kept[first] - first)}
                group = [n for n in group if starts[n] <= max(kept)]
            if len(group) < self._min_lines or not _is_dense(pairs, min(kept), max(kept)):
                continue
            original = range(other.code.line_of(min(kept.values())), other.code.line_of(max(kept.values())) + 1)
            if self._is_copy(group, kept, other, original):
                exact = all(code.tokens[here] == other.code.tokens[there] for here, there in kept.items())
                span = range(group[0], group[-1] + 1)
                is_whole = self._covers_function(other, original) or self._covers_function(self.source, span)
                yield Copy(span, other, original, len(kept), exact, is_whole)

    def _split_at_gaps(self, lines: Sequence[int]) -> list[list[int]]:
        """Group the lines, starting a new group wherever more than _MAX_GAP_LINES lines of code come between two."""
        groups = [[line] for line in lines[:1]]
        for previous, line in pairwise(lines):
            if sum(bool(self.source.code.shape_of(n)) for n in range(previous + 1, line)) > _MAX_GAP_LINES:
                groups.append([])
            groups[-1].append(line)
        return groups

    def _trim_partial_functions(self, lines: list[int]) -> list[int]:
        """Drop small parts of functions at either end: the end of one and the start of the next are not a copy."""
        counts = Counter(self._function_at.get(line) for line in lines)
        functions = list(filter(None, counts))
        if sum(not it.nested for it in functions) < 2 and any(it.nested for it in functions):
            return lines  # These are one function and those nested in it.
        for end in filter(None, {self._function_at.get(lines[0]), self._function_at.get(lines[-1])}):
            whole = _WHOLE_FUNCTION_SHARE * len(self.lines.intersection(end.lines))
            if counts[end] < min(self._min_lines, whole):
                lines = [line for line in lines if self._function_at.get(line) is not end]
        return lines

    def _is_copy(self, lines: Sequence[int], pairs: dict[int, int], other: Source, original: range) -> bool:
        code = self.source.code
        shapes = [code.shape_of(line) for line in lines if is_significant(self.source.keys[line])]
        logic = [shape for shape in shapes if not _DATA_LINE.fullmatch(shape)]
        if len(pairs) < self._min_tokens or len(logic) < _MIN_LOGIC_LINES:
            return False
        has_control_flow = not CONTROL.isdisjoint("".join(logic))
        outside = sum(line not in self._function_at for line in lines)
        is_script = sum(not self.source.lines[line][:1].isspace() for line in lines) > len(lines) / 2
        if outside > len(lines) / 2 and not has_control_flow and not is_script:
            return False  # These are declarations, such as the fields of a class.
        shape = code.shape[min(pairs) : max(pairs) + 1]
        if self._before and self._before.code.shape.count(shape) >= code.shape.count(shape):
            return False  # The copy was already there, and has only been edited.
        overlap = token_agreement(code, other.code, pairs)
        if overlap.consistent < _MIN_CONSISTENT_NAMES or self._same_calls(pairs, other) < _MIN_SAME_CALLS:
            return False
        if len(logic) < len(shapes) / 3 or len(set(shapes)) < 4:
            return overlap.same >= _MIN_SAME_IN_DATA and self._covers_function(other, original)
        if overlap.same >= _MIN_SAME_IN_FRAGMENT:
            return True
        has_branches = has_control_flow or "?" in "".join(logic)
        is_distinctive = has_branches or len(pairs) >= _LONG_FUNCTION_TOKENS or overlap.same >= _MIN_SAME_IN_BRANCHLESS
        return is_distinctive and self._covers_function(other, original)

    def _same_calls(self, pairs: Mapping[int, int], other: Source) -> float:
        """Return the share of the called names that are the same. Functions and parameters of its own do not count."""
        code = self.source.code
        functions = filter(None, {self._function_at.get(code.line_of(here)) for here in pairs})
        own = {name for it in functions for name in (it.name, *it.parameters)}
        calls = {
            (code.tokens[here], other.code.tokens[there])
            for here, there in pairs.items()
            if code.shape[here : here + 2] == f"{NAME}(" and code.tokens[here] not in own
        }
        return sum(ours == theirs for ours, theirs in calls) / len(calls) if calls else 1

    def _covers_function(self, source: Source, lines: range) -> bool:
        """Whether the lines cover nearly all of a function that is large enough to be a copy by itself."""
        functions = (it for it in source.outline.functions if it.start_line <= lines.stop)
        bodies = ([line for line in function.lines if source.code.shape_of(line)] for function in functions)
        large = (body for body in bodies if len(body) >= self._min_lines)
        return any(sum(line in lines for line in body) >= _WHOLE_FUNCTION_SHARE * len(body) for body in large)

    def _text_copies(self, other: Source) -> Iterator[Copy]:
        theirs = content_lines(other.path, other.text)
        positions = defaultdict(list)
        for position, (_, text) in enumerate(theirs):
            positions[text].append(position)
        for block in blocks_within(content_lines(self.source.path, self.source.text), self._added):
            here = 0
            while here < len(block):
                starts = positions[block[here][1]][:20]
                matches = ((_match_length(block, here, theirs, it, other is self.source), it) for it in starts)
                length, there = max(matches, default=(0, 0))
                texts = [text for _, text in block[here : here + length]]
                size = token_count(texts)
                if len(set(texts)) >= self._min_lines and size >= self._min_tokens:
                    lines = range(block[here][0], block[here + length - 1][0] + 1)
                    yield Copy(lines, other, range(theirs[there][0], theirs[there + length - 1][0] + 1), size, True)
                here += max(1, length)


def _without_literals(source: Source, line: int) -> tuple[str, ...]:
    tokens = zip(source.code.tokens_of(line), source.code.shape_of(line), strict=True)
    return tuple("" if shape == LITERAL else token for token, shape in tokens)


def _is_dense(pairs: Mapping[int, int], first: int, last: int) -> bool:
    inside = sorted((here, there) for here, there in pairs.items() if first <= here <= last)
    edits = sum((here + 1, there + 1) != following for (here, there), following in pairwise(inside))
    return edits <= 1 or len(inside) >= _MIN_DENSITY * max(last - first, inside[-1][1] - inside[0][1])


def _match_length(
    ours: Sequence[tuple[int, str]], here: int, theirs: Sequence[tuple[int, str]], there: int, same_file: bool
) -> int:
    """Count the equal lines from `here` and `there` on. Within one file, stop before the two runs overlap."""
    length = 0
    while here + length < len(ours) and there + length < len(theirs):
        (our_line, our), (their_line, their) = ours[here + length], theirs[there + length]
        if our != their or (same_file and (our_line == theirs[there][0] or their_line == ours[here][0])):
            break
        length += 1
    return length

"""Follows work through edits: which new line continues a removed one, and whose words are still in it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain, islice
from typing import NamedTuple

from driftctl.model.changes import FileChange, Hunk, once_per_change
from driftctl.model.line_origins import Credit, LineOrigin
from driftctl.model.source import Source, is_first_party
from driftctl.text.lines import consecutive_ranges, is_significant

_WORD = re.compile(r"""[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\s_(),;'"\\]""")
"""The parts of names, so that a longer name still holds the shorter one. What a formatter changes is left out."""
_PARENTHESES = re.compile(r"\([^()]*\)")
_MAX_LINE_LENGTH = 2000
_MIN_SHARE = 0.5
"""The share of a step's words, by length, that must be left for its work on a line to count as kept."""
_MIN_SHARE_ELSEWHERE = 0.75
_MIN_DISTINCT_LENGTH = 20
"""A shorter line is recognized only in its own hunk, and a longer one elsewhere only if that much of it is left."""
_WRAP_LINES = 3
"""A line that grew may have been wrapped, so its words are also looked for this many lines up and down."""
_MAX_CANDIDATES = 12


class _LineEdit(NamedTuple):
    """How a new line continues old ones."""

    old_lines: list[int]
    added_words: tuple[str, ...]
    nearby_words: set[str]
    """Those of the new lines in and around it."""


@once_per_change
def edited_lines(file: FileChange) -> dict[int, int]:
    """Return the old line for each new one that the detectors take for moved, but that its step did write.

    That is a line with other names or parentheses, or a short one amid new lines that equals a removed one by chance.
    """
    if not file.before:
        return {}
    moved = {line: old for line, (path, old) in file.moved_from.items() if path == file.old_path}
    edited = {line: moved[line] for line in file.renamed}
    for line, old in moved.items():
        texts = (file.before.lines[old], file.source.lines[line])
        if file.before.keys[old] == file.source.keys[line] and len({len(_PARENTHESES.findall(it)) for it in texts}) > 1:
            edited[line] = old
    for hunk in file.hunks:
        for run in consecutive_ranges(line for line in hunk.new if line in file.moved_from):
            if all(line in moved for line in run) and _is_chance(file.source.keys, hunk, run, moved):
                edited |= {line: moved[line] for line in run}
    return edited


def credit_edits(
    step: int, file: FileChange, old: Sequence[LineOrigin], returned: Set[int]
) -> dict[int, tuple[Credit, ...]]:
    """Return the credits of the significant new lines, except the `returned` ones, which an earlier step wrote."""
    significant, edits = _find_line_edits(file, returned) if returned else line_edits(file)
    credits: dict[int, tuple[Credit, ...]] = dict.fromkeys(significant, (Credit(step),))
    for line, (earlier, added, nearby) in edits.items():
        kept = {it.step: it for n in earlier for it in old[n].credits if _share(set(it.words), nearby) >= _MIN_SHARE}
        credits[line] = (*sorted(kept.values()), *([Credit(step, added)] if added else []))
    return credits


@once_per_change
def line_edits(file: FileChange) -> tuple[list[int], dict[int, _LineEdit]]:
    """Return the significant new lines, and the edit that made each of those that continue old ones."""
    return _find_line_edits(file, set()) if is_first_party(file.after) else ([], {})


def _find_line_edits(file: FileChange, skipped: Set[int]) -> tuple[list[int], dict[int, _LineEdit]]:
    known = edited_lines(file)
    old, new = sorted({*file.removed, *known.values()}), sorted({*file.added, *known} - skipped)
    significant = [line for line in new if is_significant(file.source.keys[line])]
    if not file.before or not old or not significant:
        return significant, {}
    new_words = {line: _words(file.source.lines[line]) for line in significant}
    old_words = {line: _words(file.before.lines[line]) for line in old if is_significant(file.before.keys[line])}
    pairs = {before: line for line, before in known.items() if line in new_words and before in old_words}
    pairs |= _pair_lines(file.hunks, {n: it for n, it in old_words.items() if it and n not in pairs}, new_words)
    continued = defaultdict(list)
    for before, line in pairs.items():
        continued[line].append(before)
    edits = {}
    for line, earlier in continued.items():
        added = new_words[line].difference(*(old_words[n] for n in earlier))
        edits[line] = _LineEdit(earlier, tuple(sorted(added)), _words_near(line, new_words))
    return significant, edits


def credits_moved(
    before: Source, old: Mapping[int, LineOrigin], after: Source, new: Sequence[int]
) -> Iterator[tuple[int, Credit]]:
    """Yield each credit of the lines in `old` that one of the lines in `new`, in another file, still holds."""
    old_words = {line: words for line, it in old.items() if it.credits and (words := _words(before.lines[line]))}
    new_words = {line: _words(after.lines[line]) for line in new} if old_words else {}
    whole = Hunk(range(len(before.lines)), range(len(after.lines)))
    for earlier, line in _pair_lines([whole], old_words, new_words):
        yield from ((line, it) for it in old[earlier].credits if _share(set(it.words), new_words[line]) >= _MIN_SHARE)


def _is_chance(keys: Sequence[str], hunk: Hunk, run: range, moved: Mapping[int, int]) -> bool:
    first, last = moved[run.start], moved[run[-1]]
    if (run.start, first) == (hunk.new.start, hunk.old.start) or (run.stop, last + 1) == (hunk.new.stop, hunk.old.stop):
        return False
    if not any(is_significant(keys[line]) for line in run):
        return True
    is_amid_new_lines = hunk.new.start < run.start and run.stop < hunk.new.stop
    return is_amid_new_lines and first not in hunk.old and sum(len(keys[n]) for n in run) < _MIN_DISTINCT_LENGTH


def _pair_lines(
    hunks: Sequence[Hunk], old: Mapping[int, set[str]], new: Mapping[int, set[str]]
) -> Iterator[tuple[int, int]]:
    """Yield each old line that a new line continues, with that line."""
    by_word = defaultdict(list)
    for line, words in new.items():
        for word in words:
            by_word[word].append(line)
    for hunk in hunks:
        for line in filter(old.__contains__, hunk.old):
            words, level = old[line], hunk.new.start + (line - hunk.old.start) * len(hunk.new) // len(hunk.old)
            close = range(max(hunk.new.start, level - _WRAP_LINES), min(hunk.new.stop, level + _WRAP_LINES + 1))
            by_rarity = sorted((by_word[word] for word in words if word in by_word), key=lambda it: (len(it), it[0]))
            candidates = {*islice(chain.from_iterable(by_rarity), _MAX_CANDIDATES), *filter(new.__contains__, close)}
            length = sum(map(len, words))
            scored = ((sum(map(len, words & new[n])) / length, n in hunk.new, -abs(n - level), n) for n in candidates)
            is_distinct = length >= _MIN_DISTINCT_LENGTH
            if likely := [it for it in scored if it[1] or (is_distinct and it[0] >= _MIN_SHARE_ELSEWHERE)]:
                share, _, _, best = max(likely)
                if share >= _MIN_SHARE or _share(words, _words_near(best, new)) >= _MIN_SHARE_ELSEWHERE:
                    yield line, best


def _words(text: str) -> set[str]:
    return set(map(str.lower, _WORD.findall(text, 0, _MAX_LINE_LENGTH)))


def _words_near(line: int, words: Mapping[int, set[str]]) -> set[str]:
    return {word for n in range(line - _WRAP_LINES, line + _WRAP_LINES + 1) for word in words.get(n, ())}


def _share(words: Set[str], within: Set[str]) -> float:
    return sum(map(len, words & within)) / sum(map(len, words)) if words else 1.0

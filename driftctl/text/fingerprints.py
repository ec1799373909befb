"""Finds copies: equal runs of lines in plain text, and in code the same tokens apart from names and literals."""

import re
import zlib
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, product

from driftctl.model.source import Code
from driftctl.text.lexer import LITERAL, NAME
from driftctl.text.lines import import_lines
from driftctl.text.path_kinds import is_documentation

BLOCK_LINES = 6
_COMMENT = re.compile(r"\s*(?:#|//|--|;|%|/\*|\*/?(?:\s|$)|<!--|\(\*|\{-|!\s|\.\.\s)")
_PROSE_COMMENT = re.compile(r"\s*(?:<!--|\.\.\s)")
_COMMENT_SPAN = re.compile(r"(?ms)^[ \t]*(?:/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|\{-.*?(?:-\}|\Z)|\(\*.*?(?:\*\)|\Z))")
_TOKEN = re.compile(r"\w+|[^\w\s]")


@lru_cache(maxsize=8)
def content_lines(path: str, text: str, *, imports: bool = False) -> list[tuple[int, str]]:
    """Return the stripped lines with their indexes, without blanks, comments or (by default) imports."""
    text = _COMMENT_SPAN.sub(lambda span: "\n" * span[0].count("\n"), text)
    is_prose = is_documentation(path) or path.lower().endswith(".txt")
    is_comment = (_PROSE_COMMENT if is_prose else _COMMENT).match
    skipped = set() if imports or is_prose else import_lines(text)
    return [
        (number, line)
        for number, line in enumerate(map(str.strip, text.split("\n")))
        if line and number not in skipped and not is_comment(line)
    ]


def block_fingerprints(content: Sequence[tuple[int, str]]) -> list[tuple[int, int]]:
    """Return a fingerprint and the first line of each run of BLOCK_LINES lines. Only these are negative."""
    hashes = array("I", [zlib.crc32(text.encode(errors="replace")) for _, text in content]).tobytes()
    size = 4 * BLOCK_LINES
    windows = (hashes[at : at + size] for at in range(0, len(hashes) - size + 1, 4))
    return [
        (~(zlib.crc32(it) << 16 | it[0] << 8 | it[-1]), line) for it, (line, _) in zip(windows, content, strict=False)
    ]


def blocks_within(content: Sequence[tuple[int, str]], lines: Collection[int]) -> list[list[tuple[int, str]]]:
    """Return the runs of at least BLOCK_LINES content lines that lie within `lines`."""
    runs = (list(run) for inside, run in groupby(content, lambda row: row[0] in lines) if inside)
    return [run for run in runs if len(run) >= BLOCK_LINES]


def token_count(lines: Iterable[str]) -> int:
    return sum(len(_TOKEN.findall(line)) for line in lines)


WINDOW = 20
"""This is under half the tokens of the smallest copy, so a whole window fits on one side of an edited line."""
_MIN_PIECE_TOKENS = 8
_MAX_GAP_LINES = 2
_MAX_CANDIDATES = 12


def shape_fingerprints(code: Code) -> list[tuple[int, int]]:
    """Return a fingerprint of the WINDOW tokens at the start of each line."""
    shape = code.shape.encode("utf-16-le")
    last = len(code.shape) - WINDOW
    lines = {start: line for line, start in enumerate(code.starts) if start <= last}
    return [(zlib.crc32(shape[2 * start : 2 * (start + WINDOW)]), line) for start, line in lines.items()]


@dataclass(frozen=True)
class Alignment:
    """The matching pieces of two token sequences, each as (our token, their token, length)."""

    pieces: tuple[tuple[int, int, int], ...]

    def pairs(self) -> dict[int, int]:
        return {ours + n: theirs + n for ours, theirs, length in self.pieces for n in range(length)}


def find_alignments(ours: Code, theirs: Code, lines: Collection[int]) -> Iterator[Alignment]:
    """Yield each match that starts at one of our lines, extended as far as possible across an edited line or two."""
    windows = {start: ours.shape[start : start + WINDOW] for start in sorted({ours.starts[line] for line in lines})}
    starts_by_window: dict[str, list[int]] = {window: [] for window in windows.values() if len(window) == WINDOW}
    shape = theirs.shape
    for start in [it for it in dict.fromkeys(theirs.starts) if shape[it : it + WINDOW] in starts_by_window]:
        starts_by_window[shape[start : start + WINDOW]].append(start)
    reached: dict[int, int] = {}
    # Code that repeats one line matches itself everywhere.
    budget = 100_000 + 2 * len(ours.shape)
    for start, window in windows.items():
        if not (others := starts_by_window.get(window)):
            continue
        middle = bisect_left(others, start)
        nearby = others[max(0, middle - _MAX_CANDIDATES) : middle + _MAX_CANDIDATES]
        for other in sorted(nearby, key=lambda it: abs(it - start))[:_MAX_CANDIDATES]:
            if reached.get(other - start, -1) > start or (ours is theirs and other == start):
                continue
            pieces = _extend_match(ours, theirs, start, other)
            reached.update((there - here, here + length) for here, there, length in pieces)
            yield Alignment(pieces)
            if (budget := budget - sum(length for _, _, length in pieces)) < 0:
                return


def _extend_match(ours: Code, theirs: Code, here: int, there: int) -> tuple[tuple[int, int, int], ...]:
    back = _common_length(ours.shape, theirs.shape, here, there, -1)
    pieces = [(here - back, there - back, back + _common_length(ours.shape, theirs.shape, here, there, 1))]
    while piece := _next_piece(ours, theirs, pieces[-1], 1):
        pieces.append(piece)
    while piece := _next_piece(ours, theirs, pieces[0], -1):
        pieces.insert(0, piece)
    return tuple(pieces)


def _common_length(ours: str, theirs: str, here: int, there: int, direction: int) -> int:
    """Count the equal tokens that follow two positions, or that precede them if `direction` is -1."""
    if direction < 0:
        here, there = here - 1, there - 1
    limit = min(len(ours) - here, len(theirs) - there) if direction > 0 else min(here, there) + 1
    length = 0
    while length < limit and ours[here + length * direction] == theirs[there + length * direction]:
        length += 1
    return length


def _next_piece(ours: Code, theirs: Code, piece: tuple[int, int, int], direction: int) -> tuple[int, int, int] | None:
    """Return the longest match that starts at a line boundary just beyond `piece`."""
    here, there, length = piece
    if direction > 0:
        here, there = here + length, there + length
    best, best_length = None, _MIN_PIECE_TOKENS - 1
    ahead = slice(0, _MIN_PIECE_TOKENS) if direction > 0 else slice(-_MIN_PIECE_TOKENS, 0)
    for our, their in product(_boundaries(ours, here, direction), _boundaries(theirs, there, direction)):
        if ours is theirs and our == their:
            continue
        if ours.shape[our + ahead.start : our + ahead.stop] != theirs.shape[their + ahead.start : their + ahead.stop]:
            continue
        overlap = max(0, (here - our) * direction, (there - their) * direction)
        total = _common_length(ours.shape, theirs.shape, our, their, direction)
        if total - overlap > best_length:
            shift, best_length = overlap if direction > 0 else -total, total - overlap
            best = (our + shift, their + shift, best_length)
    return best


def _boundaries(code: Code, token: int, direction: int) -> list[int]:
    """Return the line boundary at or behind a token, and the next few in the given direction."""
    line = code.line_of(token) if direction > 0 else code.line_of(token - 1) + 1
    found = [code.starts[line]]
    while len(found) <= _MAX_GAP_LINES and 0 <= (line := line + direction) < len(code.starts):
        if code.starts[line] != found[-1]:
            found.append(code.starts[line])
    return found


@dataclass(frozen=True)
class Agreement:
    same: float
    """The share of names and literals that are spelled the same."""
    consistent: float
    """The share of names that are unchanged or follow a one-to-one renaming."""


def token_agreement(ours: Code, theirs: Code, pairs: dict[int, int]) -> Agreement:
    words = [
        (ours.tokens[a], theirs.tokens[b], ours.shape[a]) for a, b in pairs.items() if ours.shape[a] in (NAME, LITERAL)
    ]
    names = Counter((our, their) for our, their, shape in words if shape == NAME)
    forward, backward, consistent = set(), set(), 0
    for (our, their), count in names.most_common():
        if our == their:
            consistent += count
        elif our not in forward and their not in backward:
            forward.add(our)
            backward.add(their)
            consistent += count
    same = sum(our == their for our, their, _ in words)
    return Agreement(same / (len(words) or 1), consistent / (names.total() or 1))

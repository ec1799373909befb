"""Finds copies: equal runs of lines in plain text, and in code the same tokens apart from names and literals."""

import re
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, groupby
from operator import itemgetter

from driftctl.model.source import Code, Fingerprints, Source
from driftctl.text.lexer import LITERAL, NAME
from driftctl.text.lines import import_lines
from driftctl.text.path_kinds import is_documentation

BLOCK_LINES = 6
_COMMENT = re.compile(r"\s*(?:#|//|--|;|%|/\*|\*/?(?:\s|$)|<!--|\(\*|\{-|!\s|\.\.\s)")
_PROSE_COMMENT = re.compile(r"\s*(?:<!--|\.\.\s)")
_COMMENT_SPAN = re.compile(r"(?s)\n[ \t]*+(?:/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|\{-.*?(?:-\}|\Z)|\(\*.*?(?:\*\)|\Z))")
_TOKEN = re.compile(r"\w+|[^\w\s]")


@lru_cache(maxsize=8)
def content_lines(path: str, text: str, *, imports: bool = False) -> list[tuple[int, str]]:
    """Return the stripped lines with their indexes, without blanks, comments or (by default) imports."""
    text = _COMMENT_SPAN.sub(lambda span: "\n" * span[0].count("\n"), f"\n{text}")[1:]
    is_prose = is_documentation(path) or path.lower().endswith(".txt")
    is_comment = (_PROSE_COMMENT if is_prose else _COMMENT).match
    skipped = set() if imports or is_prose else import_lines(text)
    return [
        (number, line)
        for number, line in enumerate(map(str.strip, text.split("\n")))
        if line and number not in skipped and not is_comment(line)
    ]


def block_fingerprints(content: Sequence[tuple[int, str]]) -> Fingerprints:
    """Return a fingerprint and the first line of each run of BLOCK_LINES lines. Only these are negative."""
    texts = "\n".join(map(itemgetter(1), content)).encode(errors="replace").split(b"\n")
    hashes = array("I", map(zlib.crc32, texts)).tobytes()
    size = 4 * BLOCK_LINES
    windows = [hashes[at : at + size] for at in range(0, len(hashes) - size + 1, 4)]
    found = array("q", [~(zlib.crc32(it) << 16 | it[0] << 8 | it[-1]) for it in windows])
    return Fingerprints(found, array("i", map(itemgetter(0), content[: len(found)])))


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


def shape_fingerprints(code: Code) -> Fingerprints:
    """Return a fingerprint of the WINDOW tokens at the start of each line."""
    lines = dict(zip(_window_starts(code), count()))  # Of the lines with one start, the last has the token.
    return Fingerprints(array("I", _hash_windows(code, lines)), array("i", lines.values()))


def distinct_shape_fingerprints(code: Code) -> set[int]:
    return set(_hash_windows(code, set(_window_starts(code))))


def _window_starts(code: Code) -> Sequence[int]:
    return code.starts[: bisect_right(code.starts, len(code.shape) - WINDOW)]


def _hash_windows(code: Code, starts: Iterable[int]) -> Iterator[int]:
    shape, size = code.shape.encode("utf-16-le"), 2 * WINDOW
    return map(zlib.crc32, [shape[2 * start : 2 * start + size] for start in starts])


@dataclass(frozen=True)
class Alignment:
    """The matching pieces of two token sequences, each as (our token, their token, length)."""

    pieces: tuple[tuple[int, int, int], ...]

    @property
    def span(self) -> range:
        """Our tokens from the first piece through the last."""
        return range(self.pieces[0][0], self.pieces[-1][0] + self.pieces[-1][2])

    def pairs(self) -> dict[int, int]:
        return {ours + n: theirs + n for ours, theirs, length in self.pieces for n in range(length)}


def find_alignments(ours: Source, theirs: Source, wanted: Mapping[int, Collection[int]]) -> Iterator[Alignment]:
    """Yield each match that starts at one of our wanted lines, extended across an edited line or two.

    `wanted` has those lines by their fingerprints. The caller may take lines out as it goes.
    """
    shared, their_starts = wanted.keys() & theirs.fingerprint_counts.keys(), defaultdict(list)
    for fingerprint, line in [it for it in theirs.fingerprints if it[0] in shared] if shared else ():
        their_starts[fingerprint].append(theirs.code.starts[line])
    reached: dict[int, int] = {}
    # Code that repeats one line matches itself everywhere.
    budget = 100_000 + 2 * len(ours.code.shape)
    for line, fingerprint in sorted((line, it) for it in shared for line in wanted[it]):
        if line not in wanted[fingerprint]:
            continue
        start, others = ours.code.starts[line], their_starts[fingerprint]
        middle = bisect_left(others, start)
        nearby = others[max(0, middle - _MAX_CANDIDATES) : middle + _MAX_CANDIDATES]
        for other in sorted(nearby, key=lambda it: abs(it - start))[:_MAX_CANDIDATES] if nearby[1:] else nearby:
            if reached.get(other - start, -1) > start or (ours is theirs and other == start):
                continue
            pieces = _extend_match(ours.code, theirs.code, start, other)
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
    limit = min(len(ours) - here, len(theirs) - there) if direction > 0 else min(here, there)
    length, stride = 0, 16
    while stride:  # Comparing slices is much faster than comparing characters one by one.
        offset = length if direction > 0 else -length - stride
        a, b = here + offset, there + offset
        if length + stride <= limit and ours[a : a + stride] == theirs[b : b + stride]:
            length += stride
            stride *= 2 if stride >= 16 else 1
        else:
            stride //= 2
    return length


def _next_piece(ours: Code, theirs: Code, piece: tuple[int, int, int], direction: int) -> tuple[int, int, int] | None:
    """Return the longest match that starts at a line boundary just beyond `piece`."""
    here, there, length = piece
    if direction > 0:
        here, there = here + length, there + length
    best, best_length = None, _MIN_PIECE_TOKENS - 1
    low, high = (0, _MIN_PIECE_TOKENS) if direction > 0 else (-_MIN_PIECE_TOKENS, 0)
    our_starts, their_starts = _boundaries(ours, here, direction), _boundaries(theirs, there, direction)
    their_shapes = [(it, theirs.shape[it + low : it + high]) for it in their_starts]
    our_shapes = ((it, ours.shape[it + low : it + high]) for it in our_starts)
    for our, their in [(a, b) for a, shape in our_shapes for b, other in their_shapes if shape == other]:
        if ours is theirs and our == their:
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
    for (our, their), times in names.most_common():
        if our == their:
            consistent += times
        elif our not in forward and their not in backward:
            forward.add(our)
            backward.add(their)
            consistent += times
    same = sum(our == their for our, their, _ in words)
    return Agreement(same / (len(words) or 1), consistent / (names.total() or 1))

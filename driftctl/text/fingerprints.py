"""Exact runs of lines, which stand in for functions in text that no grammar reads.

Finding stretches of code that have the same shape: the same tokens, but for names and literals.
"""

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


def is_prose(path: str) -> bool:
    return is_documentation(path) or path.lower().endswith(".txt")


@lru_cache(maxsize=8)
def content_lines(path: str, text: str, *, imports: bool = False) -> list[tuple[int, str]]:
    """Numbered and stripped, without blanks and comments. Imports are left out unless they are asked for."""
    text = _COMMENT_SPAN.sub(lambda span: "\n" * span[0].count("\n"), text)
    is_comment = (_PROSE_COMMENT if is_prose(path) else _COMMENT).match
    left_out = set() if imports or is_prose(path) else import_lines(text)
    return [
        (number, line)
        for number, line in enumerate(map(str.strip, text.split("\n")))
        if line and number not in left_out and not is_comment(line)
    ]


def block_prints(content: Sequence[tuple[int, str]]) -> list[tuple[int, int]]:
    """A fingerprint for each run of BLOCK_LINES lines, with its first line. Unlike those of code, it is negative."""
    hashes = array("I", [zlib.crc32(text.encode(errors="replace")) for _, text in content]).tobytes()
    size = 4 * BLOCK_LINES
    windows = (hashes[at : at + size] for at in range(0, len(hashes) - size + 1, 4))
    return [
        (~(zlib.crc32(it) << 16 | it[0] << 8 | it[-1]), line) for it, (line, _) in zip(windows, content, strict=False)
    ]


def blocks_among(content: Sequence[tuple[int, str]], lines: Collection[int]) -> list[list[tuple[int, str]]]:
    """The unbroken runs of content, long enough to be blocks, that lie within some lines."""
    runs = (list(run) for inside, run in groupby(content, lambda row: row[0] in lines) if inside)
    return [run for run in runs if len(run) >= BLOCK_LINES]


def token_count(lines: Iterable[str]) -> int:
    return sum(len(_TOKEN.findall(line)) for line in lines)


WINDOW = 20
"""Under half of the smallest copy, so that one side of an edited line still holds a whole window."""
_REJOIN = 8
_GAP_LINES = 2
_PLACES = 12


def shape_prints(code: Code) -> list[tuple[int, int]]:
    """A fingerprint for the WINDOW tokens at the start of each line."""
    shape = code.shape.encode("utf-16-le")
    last = len(code.shape) - WINDOW
    lines = {start: line for line, start in enumerate(code.starts) if start <= last}
    return [(zlib.crc32(shape[2 * start : 2 * (start + WINDOW)]), line) for start, line in lines.items()]


@dataclass(frozen=True)
class Alignment:
    """Pieces of one code that match pieces of another, each as (our token, their token, length)."""

    ours: Code
    theirs: Code
    pieces: tuple[tuple[int, int, int], ...]

    def pairs(self) -> dict[int, int]:
        return {ours + n: theirs + n for ours, theirs, length in self.pieces for n in range(length)}


def alignments(ours: Code, theirs: Code, lines: Collection[int]) -> Iterator[Alignment]:
    """Every match that starts from one of our lines, grown as far as it goes, over an edited line or two."""
    windows = {start: ours.shape[start : start + WINDOW] for start in sorted({ours.starts[line] for line in lines})}
    places: dict[str, list[int]] = {window: [] for window in windows.values() if len(window) == WINDOW}
    shape = theirs.shape
    for start in [it for it in dict.fromkeys(theirs.starts) if shape[it : it + WINDOW] in places]:
        places[shape[start : start + WINDOW]].append(start)
    reached: dict[int, int] = {}
    # Code that is one line over and over matches itself everywhere.
    budget = 100_000 + 2 * len(ours.shape)
    for start, window in windows.items():
        if not (others := places.get(window)):
            continue
        middle = bisect_left(others, start)
        for other in sorted(others[max(0, middle - _PLACES) : middle + _PLACES], key=lambda it: abs(it - start))[
            :_PLACES
        ]:
            if reached.get(other - start, -1) > start or (ours is theirs and other == start):
                continue
            pieces = _grow(ours, theirs, start, other)
            reached.update((there - here, here + length) for here, there, length in pieces)
            yield Alignment(ours, theirs, pieces)
            if (budget := budget - sum(length for _, _, length in pieces)) < 0:
                return


def _grow(ours: Code, theirs: Code, here: int, there: int) -> tuple[tuple[int, int, int], ...]:
    back = _common(ours.shape, theirs.shape, here - 1, there - 1, -1)
    pieces = [(here - back, there - back, back + _common(ours.shape, theirs.shape, here, there, 1))]
    while piece := _rejoin(ours, theirs, pieces[-1], 1):
        pieces.append(piece)
    while piece := _rejoin(ours, theirs, pieces[0], -1):
        pieces.insert(0, piece)
    return tuple(pieces)


def _common(ours: str, theirs: str, here: int, there: int, direction: int) -> int:
    room = min(len(ours) - here, len(theirs) - there) if direction > 0 else min(here, there) + 1
    length = 0
    while length < room and ours[here + length * direction] == theirs[there + length * direction]:
        length += 1
    return length


def _rejoin(ours: Code, theirs: Code, piece: tuple[int, int, int], direction: int) -> tuple[int, int, int] | None:
    """The longest piece that starts on a line boundary just beyond this one."""
    here, there, length = piece
    if direction > 0:
        here, there = here + length, there + length
    best, gained = None, _REJOIN - 1
    ahead = slice(0, _REJOIN) if direction > 0 else slice(-_REJOIN, 0)
    for our, their in product(_boundaries(ours, here, direction), _boundaries(theirs, there, direction)):
        if ours is theirs and our == their:
            continue
        if ours.shape[our + ahead.start : our + ahead.stop] != theirs.shape[their + ahead.start : their + ahead.stop]:
            continue
        if direction > 0:
            overlap = max(0, here - our, there - their)
            size = _common(ours.shape, theirs.shape, our, their, 1) - overlap
            found = (our + overlap, their + overlap, size)
        else:
            overlap = max(0, our - here, their - there)
            size = _common(ours.shape, theirs.shape, our - 1, their - 1, -1) - overlap
            found = (our - overlap - size, their - overlap - size, size)
        if size > gained:
            best, gained = found, size
    return best


def _boundaries(code: Code, token: int, direction: int) -> list[int]:
    """The line boundary at or behind a token, and the next few beyond it."""
    line = code.line_of(token) if direction > 0 else code.line_of(token - 1) + 1
    found = [code.starts[line]]
    while len(found) <= _GAP_LINES and 0 <= (line := line + direction) < len(code.starts):
        if code.starts[line] != found[-1]:
            found.append(code.starts[line])
    return found


@dataclass(frozen=True)
class Agreement:
    same: float
    """The share of names and literals that are spelt alike."""
    consistent: float
    """The share of names that follow one renaming, name for name."""


def agreement(ours: Code, theirs: Code, pairs: dict[int, int]) -> Agreement:
    words = [
        (ours.tokens[a], theirs.tokens[b], ours.shape[a]) for a, b in pairs.items() if ours.shape[a] in (NAME, LITERAL)
    ]
    names = Counter((our, their) for our, their, shape in words if shape == NAME)
    forward, backward, followed = set(), set(), 0
    for (our, their), count in names.most_common():
        if our == their:
            followed += count
        elif our not in forward and their not in backward:
            forward.add(our)
            backward.add(their)
            followed += count
    same = sum(our == their for our, their, _ in words)
    return Agreement(same / (len(words) or 1), followed / (names.total() or 1))

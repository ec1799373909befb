"""Normalizes and hashes lines, and tells significant lines from boilerplate."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import compress, count

from driftctl.system.paths import decode, encode

_LAYOUT = b" \t\r\f\v(),;\\"
_QUOTES = bytes.maketrans(b"'", b'"')
_BOILERPLATE = re.compile(
    r"\W*(?:else|try|finally|end|fi|done|do|then|pass|break|continue|default|iferr!=nil"
    r"|return(?:None|nil|null|err|[Tt]rue|[Ff]alse)?)?\W*"
)
_IMPORT = re.compile(
    r"""\n[ \t]*+(?: import\b(?![ ]*[.=]) | from[ ]+\S+[ ]+import\b | (?:pub(?:\(\w+\))?[ ]+)?use[ ]+[\w{:\\]
      | (?:using|package|extern[ ]crate|(?:pub[ ])?mod)[ ]+[\w.]+(?:[ ]+[\w.]+)?[ ]*;?\r?(?![^\n])
      | \#[ ]*include\b | @import\b | (?:require|include)(?:_once|_relative)?\b[ ]*[("']
      | export[ ][^\n]*[ ]from[ ]+["'] | \}[ ]*from[ ]+["'] | (?:const|let|var|local)[ ][^=\n]*=[ ]*require\b
      | (?:export(?:[ ]type)?|const|let|var)[ ]*\{[^{}]{0,4000}+\}\s*(?:from[ ]+["']|=[ ]*require\b) )""",
    re.VERBOSE,
)
_MAX_IMPORT_LINES = 300


def line_keys(raw: bytes) -> list[str]:
    """Return each line without the whitespace and punctuation that a formatter may change."""
    return split_lines(decode(raw.translate(_QUOTES, _LAYOUT)), ends_with_newline=raw.endswith(b"\n") or not raw)


def split_lines(text: str, *, ends_with_newline: bool) -> list[str]:
    """Split lines as git does: only a line feed ends a line."""
    lines = text.split("\n")
    if ends_with_newline:
        lines.pop()
    return lines


def is_significant(key: str) -> bool:
    """Return False for blank lines, lone brackets, `else:` and the like, which occur in every function."""
    return len(key) > 24 or not _BOILERPLATE.fullmatch(key)


def key_hash(key: str) -> int:
    """Hash a line. The low byte holds its length, so that `total_length` needs only the hashes."""
    return zlib.crc32(encode(key)) << 8 | (len(key) if len(key) < 0xFF else 0xFF)


def lines_with_hashes(keys: Sequence[str], hashes: Set[int]) -> set[int]:
    """Return the indexes of the lines that have one of the hashes. Only those of a possible length are hashed."""
    lengths = {it & 0xFF for it in hashes}
    likely = compress(count(), map(lengths.__contains__, map(len, keys))) if 0xFF not in lengths else range(len(keys))
    return {n for n in likely if key_hash(keys[n]) in hashes}


def total_length(hashes: Iterable[int]) -> int:
    return sum(line & 0xFF for line in hashes)


def smallest_hashes(hashes: Iterable[int], limit: int) -> list[int]:
    """Return the smallest hashes, so that similar sets give similar samples."""
    return sorted(hashes)[:limit]


def significant_hashes(keys: Iterable[str]) -> frozenset[int]:
    return frozenset(map(key_hash, filter(is_significant, set(keys))))


def import_lines(text: str) -> set[int]:
    """Return the indexes of import lines, including the continuation lines of a bracketed import."""
    text = f"\n{text}\n"
    found: set[int] = set()
    line = counted = 0
    for start in (match.start() for match in _IMPORT.finditer(text)):
        line += text.count("\n", counted, start)
        counted, depth = start, 0
        for number in range(line, line + _MAX_IMPORT_LINES):
            found.add(number)
            row = text[start : (start := text.find("\n", start + 1))]
            depth += row.count("(") + row.count("{") - row.count(")") - row.count("}")
            if depth <= 0 or start < 0:
                break
    return found


def consecutive_ranges(numbers: Iterable[int]) -> Iterator[range]:
    """Group ascending numbers into consecutive ranges."""
    start = end = -1
    for number in numbers:
        if number != end:
            if end > 0:
                yield range(start, end)
            start = number
        end = number + 1
    if end > 0:
        yield range(start, end)


def is_substantial(keys: Sequence[str]) -> bool:
    """Return whether the lines are long enough that finding them elsewhere is unlikely to be a coincidence."""
    significant = [key for key in keys if is_significant(key)]
    return sum(map(len, significant)) >= (30 if len(significant) > 1 else 40)

"""Lines without their layout, and which of them say anything."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence

from driftctl.model.paths import decode, encode

_LAYOUT = b" \t\r\f\v(),;\\"
_QUOTES = bytes.maketrans(b"'", b'"')
_IDIOM = re.compile(
    r"\W*(?:else|try|finally|end|fi|done|do|then|pass|break|continue|default|iferr!=nil"
    r"|return(?:None|nil|null|err|[Tt]rue|[Ff]alse)?)?\W*"
)
_IMPORT = re.compile(
    r"""\s*(?: import\b(?!\s*[.=]) | from\s+\S+\s+import\b | (?:pub(?:\(\w+\))?\s+)?(?:use|mod)\s+[\w{:\\]
      | (?:using|package|extern\s+crate)\s+[\w.]+(?:\s+[\w.]+)?\s*;?\s*$ | \#\s*include\b | @import\b
      | (?:require|include)(?:_once|_relative)?\b\s*[("'] | export\s.*\sfrom\s+["'] | \}\s*from\s+["']
      | (?:const|let|var|local)\s[^=]*=\s*require\b )""",
    re.VERBOSE,
)


def keys_of(raw: bytes) -> list[str]:
    """What is left of each line when a formatter has had its way."""
    return split_lines(decode(raw.translate(_QUOTES, _LAYOUT)), closed=raw.endswith(b"\n") or not raw)


def split_lines(text: str, *, closed: bool) -> list[str]:
    """As git counts them: only a line feed ends a line."""
    lines = text.split("\n")
    return lines[:-1] if closed else lines


def is_telling(key: str) -> bool:
    """Blank lines, lone brackets and `else:` stand in every function, and so identify none."""
    return len(key) > 24 or not _IDIOM.fullmatch(key)


def key_hash(key: str) -> int:
    """The low bits are the line's length, so that lines can be weighed by their hashes alone."""
    return zlib.crc32(encode(key)) << 8 | min(len(key), 0xFF)


def total_length(hashes: Iterable[int]) -> int:
    return sum(line & 0xFF for line in hashes)


def sample_of(hashes: Iterable[int], count: int) -> list[int]:
    """Two sets that overlap much give samples that overlap much."""
    return sorted(hashes)[:count]


def telling_hashes(keys: Iterable[str]) -> frozenset[int]:
    return frozenset(key_hash(key) for key in keys if is_telling(key))


def import_lines(lines: Sequence[str]) -> set[int]:
    """With the lines that a bracketed import runs on to."""
    found, depth = set(), 0
    for number, line in enumerate(lines):
        if depth > 0 or _IMPORT.match(line):
            found.add(number)
            depth = max(0, depth + line.count("(") + line.count("{") - line.count(")") - line.count("}"))
    return found


def runs(numbers: Iterable[int]) -> Iterator[range]:
    """Ascending numbers as unbroken ranges."""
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
    """Whether these lines, seen together elsewhere, are the same code rather than a coincidence."""
    telling = [key for key in keys if is_telling(key)]
    return sum(map(len, telling)) >= (30 if len(telling) > 1 else 40)

"""Lines without their layout, and which of them say anything."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence

from driftctl.system.paths import decode, encode

_LAYOUT = b" \t\r\f\v(),;\\"
_QUOTES = bytes.maketrans(b"'", b'"')
_IDIOM = re.compile(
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
_LONGEST_IMPORT = 300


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


def import_lines(text: str) -> set[int]:
    """With the lines that a bracketed import runs on to."""
    text = f"\n{text}\n"
    found: set[int] = set()
    line = counted = 0
    for start in (match.start() for match in _IMPORT.finditer(text)):
        line += text.count("\n", counted, start)
        counted, depth = start, 0
        for number in range(line, line + _LONGEST_IMPORT):
            found.add(number)
            row = text[start : (start := text.find("\n", start + 1))]
            depth += row.count("(") + row.count("{") - row.count(")") - row.count("}")
            if depth <= 0 or start < 0:
                break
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

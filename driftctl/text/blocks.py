"""Exact runs of lines, which stand in for functions in text that no grammar reads."""

import re
import zlib
from array import array
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from driftctl.text.lines import import_lines
from driftctl.text.roles import is_documentation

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

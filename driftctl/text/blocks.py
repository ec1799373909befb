"""Exact runs of lines, which stand in for functions in text that no grammar reads."""

import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from driftctl.model.paths import encode
from driftctl.text.lines import import_lines

BLOCK_LINES = 6
_COMMENT = re.compile(r"\s*(?:#|//|--|;|%|/\*|\*/?(?:\s|$)|<!--|\(\*|\{-|!\s|\.\.\s)")
_PROSE_COMMENT = re.compile(r"\s*(?:<!--|\.\.\s)")
_COMMENT_SPAN = re.compile(r"(?ms)^[ \t]*(?:/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|\{-.*?(?:-\}|\Z)|\(\*.*?(?:\*\)|\Z))")
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
_TOKEN = re.compile(r"\w+|[^\w\s]")


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def content_lines(path: str, text: str, *, imports: bool = False) -> list[tuple[int, str]]:
    """Numbered and stripped, without blanks and comments. Imports are left out unless they are asked for."""
    lines = _COMMENT_SPAN.sub(lambda span: "\n" * span[0].count("\n"), text).split("\n")
    comment = _PROSE_COMMENT if is_prose(path) else _COMMENT
    left_out = set() if imports or is_prose(path) else import_lines(lines)
    return [
        (number, " ".join(line.split()))
        for number, line in enumerate(lines)
        if line.strip() and number not in left_out and not comment.match(line)
    ]


def block_prints(content: Sequence[tuple[int, str]]) -> list[tuple[str, int]]:
    """A fingerprint for every run of BLOCK_LINES lines that are not mostly the same line."""
    texts = [text for _, text in content]
    found = []
    for at in range(len(texts) - BLOCK_LINES + 1):
        window = texts[at : at + BLOCK_LINES]
        if len(set(window)) > BLOCK_LINES // 2:
            raw = encode("\n".join(window))
            found.append((f"b{zlib.crc32(raw):x}x{len(raw):x}", content[at][0]))
    return found


def blocks_among(content: Sequence[tuple[int, str]], lines: Collection[int]) -> list[list[tuple[int, str]]]:
    """The unbroken runs of content, long enough to be blocks, that lie within some lines."""
    runs = (list(run) for inside, run in groupby(content, lambda row: row[0] in lines) if inside)
    return [run for run in runs if len(run) >= BLOCK_LINES]


def token_count(lines: Iterable[str]) -> int:
    return sum(len(_TOKEN.findall(line)) for line in lines)

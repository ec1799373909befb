"""The terms by which the search index finds a file: its names, and the stems of its words."""

import re

from driftctl.model.source import FileKind, Source
from driftctl.system.paths import decode, encode
from driftctl.text.cache import BoundedCache
from driftctl.text.words import MAX_NAME_LENGTH, NAME, stems_of_name

_LEADING_NUMBER = re.compile(rb" (?:0x\w*|\d+)")
_NAME_UNLESS_HEX = re.compile(rf"0x\w*|({NAME.pattern})")
_ONLY_LETTERS = bytes(byte if byte > 127 or chr(byte).isalpha() else 32 for byte in range(256))
_ONLY_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))


def word_term(stem: str) -> str:
    return f"w{stem}"


def name_term(name: str) -> str:
    return f"n{name}"


_STEM_TERMS = BoundedCache[bytes](lambda letters: " ".join(map(word_term, stems_of_name(decode(letters)))))


def search_terms(source: Source) -> str:
    """Return a file's terms, separated by spaces. Only code has names, and a term may be repeated."""
    # Most words repeat, and so do most parts of names. Splitting is much faster than matching.
    names = _names(set(source.raw.translate(_ONLY_WORDS).split()))
    short = [*names, *map(encode, NAME.findall(source.path))]
    if max(map(len, short), default=0) > MAX_NAME_LENGTH:
        short = [it for it in short if len(it) <= MAX_NAME_LENGTH or not it.isascii()]
    stems = " ".join(map(_STEM_TERMS.__getitem__, set(b" ".join(short).translate(_ONLY_LETTERS).split())))
    return stems + decode(encode(f" {name_term('')}").join([b"", *names])) if source.kind is FileKind.CODE else stems


def _names(words: set[bytes]) -> list[bytes]:
    if (text := b" " + b" ".join(words)).isascii():
        return _LEADING_NUMBER.sub(b" ", text).split()
    return [encode(it) for it in _NAME_UNLESS_HEX.findall(decode(text)) if it]

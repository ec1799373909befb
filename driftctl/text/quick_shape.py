"""Finds the shape of code in a fraction of the lexer's time, for indexing a large project.

It never splits out the punctuation, which is most of the tokens. The result differs from the lexer's only around odd
literals, such as the raw strings of Rust and C++, and the index is only used to choose which files to compare.
"""

import codecs
import re
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from driftctl.model.source import Code
from driftctl.system.paths import decode
from driftctl.text.lexer import CONSTANTS, LITERAL, NAME, OPERATORS, SLASH_COMMENTS, Syntax, lex, shape_of_word

# Until the end, a token is one byte: punctuation is itself, and keywords and operators are numbered from 128.
_NAME, _NUMBER, _DROPPED = NAME.encode(), b"0", b"\xff"
_WORD_BYTES = bytes(it for it in range(256) if it > 127 or chr(it).isalnum() or it in b"_$")
_ONLY_WORDS = bytes(it if it in _WORD_BYTES else 32 for it in range(256))
_WORD_MASK = bytes(0xFF * (it in _WORD_BYTES) for it in range(256))
_BY_FIRST_BYTE = bytes.maketrans(_WORD_BYTES, b"".join(_NUMBER if 48 <= it < 58 else _NAME for it in _WORD_BYTES))
_NOT_WORDS = bytes(it for it in range(256) if it not in _NAME + _NUMBER)
_FRACTION = re.compile(rb"0\.+[0%s]?(?:\.+[0%s]?)*" % (_NAME, _NAME))
_TRAILING_COMMA = re.compile(rb",(?=\n*+[)\]}])")


class _Tables(NamedTuple):
    comment_or_string: re.Pattern[bytes]
    byte_of_word: dict[bytes, int]
    shape_of_byte: str


def quick_shape(raw: bytes, syntax: Syntax) -> Code:
    """Return the shape of a file. The result may have no tokens."""
    if syntax.comments != SLASH_COMMENTS:
        return lex(decode(raw), syntax)
    tables = _tables(syntax)
    code = tables.comment_or_string.sub(_stand_in, raw)
    # As large integers, all bytes are masked at once. Every byte of a word but its first becomes _DROPPED.
    in_word = int.from_bytes(code.translate(_WORD_MASK))
    marks = (int.from_bytes(code) | in_word & in_word >> 8).to_bytes(len(code)).translate(_BY_FIRST_BYTE, _DROPPED)
    words = map(tables.byte_of_word.get, code.translate(_ONLY_WORDS).split(), marks.translate(None, _NOT_WORDS))
    for number, operator in enumerate(OPERATORS, 128):
        marks = marks.replace(operator.encode(), bytes([number]))
    marks = marks.translate(bytes.maketrans(_NUMBER, _NAME), b" \t\r\f\v\\" + b";" * syntax.optional_semicolons)
    marks = marks.replace(b"%", b"%%").replace(_NAME, b"%c") % tuple(words)
    marks = _TRAILING_COMMA.sub(b"", _FRACTION.sub(_NUMBER, marks))
    shape = codecs.charmap_decode(marks.translate(None, b"\n"), "strict", tables.shape_of_byte)[0]
    return Code((), shape, list(accumulate(map(len, marks.split(b"\n")), initial=0)))


def _stand_in(found: re.Match[bytes]) -> bytes:
    return (b" " if found[0].startswith((b"//", b"/*")) else b" null ") + b"\n" * found[0].count(b"\n")


@cache
def _tables(syntax: Syntax) -> _Tables:
    # The search is several times faster if every choice starts with a slash or a quote.
    comments = r"/(?:/(?<![:\\]//)[^\n]*|\*.*?(?:\*/|\Z))"
    choices = [comments, *(it for it in syntax.strings if not it.startswith(("r", "R")))]
    numbered = [*OPERATORS, *syntax.keywords.split()]
    byte_of_word = dict.fromkeys(map(str.encode, CONSTANTS), ord(LITERAL))
    byte_of_word |= {it.encode(): number for number, it in enumerate(numbered, 128)}
    shapes = bytes(range(128)).decode().replace("0", LITERAL) + "".join(map(shape_of_word, numbered))
    return _Tables(re.compile("|".join(choices).encode(), re.DOTALL), byte_of_word, shapes.ljust(256))

"""Splits source text into tokens, without comments or layout.

It uses a regular expression, which is several times faster than the parser and unaffected by syntax errors.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache

from driftctl.model.source import Code

NAME, LITERAL = "n", "l"
_NEWLINE, _DROPPED, _LONG_STRING = "\n", "", "L"

_OPERATORS = ("===", "!==", "...", "==", "!=", "<=", ">=", "&&", "||", "->", "=>", "::", ":=", "+=", "-=", "++", "--")
_CONTROL_WORDS = frozenset(
    {"if", "elif", "elsif", "elseif", "else", "unless", "for", "foreach", "while", "until", "loop", "switch", "match"}
    | {"case", "when", "try", "except", "catch", "rescue", "finally", "with", "guard", "select"}
)
_CONSTANTS = frozenset({"true", "false", "True", "False", "None", "null", "nil", "NULL", "nullptr", "undefined"})


@dataclass(frozen=True, eq=False)
class Syntax:
    comments: str
    strings: tuple[str, ...]
    keywords: str
    """The keywords, separated by spaces."""
    docstrings: bool = False
    optional_semicolons: bool = False


def shape_of_word(word: str) -> str:
    """Return the character that stands for a keyword or operator. It is the same in every language and release."""
    return chr(0x100 + int.from_bytes(word.encode(), "big") % 0xD003)


CONTROL = frozenset(map(shape_of_word, _CONTROL_WORDS))


class _TokenCache(dict[str, tuple[str, str, int]]):
    """Maps a token to its normalized text, its shape and the number of newlines in it."""

    def __init__(self, syntax: Syntax) -> None:
        self._keywords = frozenset(syntax.keywords.split())
        self._comment = re.compile(syntax.comments, re.DOTALL)
        self._dropped = {"\\", ";"} if syntax.optional_semicolons else {"\\"}

    def __missing__(self, token: str) -> tuple[str, str, int]:
        if len(self) > 200_000:
            self.clear()
        kept, first = token, token[0]
        if token == "\n":
            shape = _NEWLINE
        elif token in self._keywords or token in _OPERATORS:
            shape = shape_of_word(token)
        elif token in self._dropped or self._comment.fullmatch(token):
            shape = _DROPPED
        elif len(token) > 1 and token[-1] in "\"'`":
            shape = _LONG_STRING if token.endswith(('"""', "'''")) else LITERAL
            kept = token.replace("\\'", "'").replace('\\"', '"').replace("'", '"').replace("\r\n", "\n")
        elif first.isdigit() or token in _CONSTANTS:
            shape = LITERAL
        elif first.isalpha() or first in "_$":
            shape = NAME
        else:
            shape = token if len(token) == 1 and token.isascii() else LITERAL
        kind = (kept, shape, token.count("\n"))
        if len(token) < 100:
            self[token] = kind
        return kind


@cache
def _compile(syntax: Syntax) -> tuple[re.Pattern[str], _TokenCache]:
    operators = map(re.escape, _OPERATORS)
    frequent = r"[\n(),]|[a-zA-Z_][\w$]*+(?![\"'#])"  # Neither can open a string or a comment.
    choices = (frequent, syntax.comments, *syntax.strings, r"\d[\w.]*", r"[\w$]+", *operators, r"\S")
    return re.compile(rf"[^\S\n]*+({'|'.join(choices)})", re.DOTALL), _TokenCache(syntax)


def lex(text: str, syntax: Syntax) -> Code:
    """Tokenize text. Quotes are normalized and trailing commas are dropped, because formatters change both."""
    pattern, token_cache = _compile(syntax)
    tokens: list[str] = []
    shapes: list[str] = []
    starts = [0]
    for token, shape, line_ends in map(token_cache.__getitem__, pattern.findall(text.rstrip())):
        if shape == _NEWLINE:
            starts.append(len(tokens))
            continue
        if shape == _LONG_STRING:
            opens_statement = starts[-1] == len(tokens) and (not shapes or shapes[-1] not in "([{,=+%")
            shape = _DROPPED if syntax.docstrings and opens_statement else LITERAL
        if shape:
            if shape in ")]}" and shapes and shapes[-1] == ",":
                del tokens[-1], shapes[-1]
                later = bisect_right(starts, len(tokens))
                starts[later:] = [len(tokens)] * (len(starts) - later)
            tokens.append(token)
            shapes.append(shape)
        if line_ends:
            starts += [len(tokens)] * line_ends
    starts += [len(tokens)] * (text.count("\n") + 2 - len(starts))
    return Code(tokens, "".join(shapes), starts)

"""Splits source text into tokens, without comments or layout.

It uses a regular expression, which is several times faster than the parser and unaffected by syntax errors.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, compress

from driftctl.model.source import Code
from driftctl.text.cache import BoundedCache

NAME, LITERAL = "n", "l"
# While a text is lexed, each match has a mark of one character: its shape, a newline, or one of these.
_DROPPED, _DROPPED_LINES, _LITERAL_LINES, _LONG_STRING = "d", "D", "M", "L"
_SEVERAL_LINES = re.compile(f"[{_DROPPED_LINES}{_LITERAL_LINES}]")
_TRAILING_COMMA = re.compile(rf",(?=[\n{_DROPPED}{_DROPPED_LINES}]*+[)\]}}])")
_NOT_TOKENS = f"\n{_DROPPED}{_DROPPED_LINES}"
_IS_TOKEN = bytes(chr(byte) not in _NOT_TOKENS for byte in range(256))

SLASH_COMMENTS = r"(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z)"
OPERATORS = ("===", "!==", "...", "==", "!=", "<=", ">=", "&&", "||", "->", "=>", "::", ":=", "+=", "-=", "++", "--")
_CONTROL_WORDS = frozenset(
    {"if", "elif", "elsif", "elseif", "else", "unless", "for", "foreach", "while", "until", "loop", "switch", "match"}
    | {"case", "when", "try", "except", "catch", "rescue", "finally", "with", "guard", "select"}
)
CONSTANTS = frozenset({"true", "false", "True", "False", "None", "null", "nil", "NULL", "nullptr", "undefined"})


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


def _marker(syntax: Syntax) -> Callable[[str], str]:
    known = dict.fromkeys(CONSTANTS, LITERAL)
    known |= {it: shape_of_word(it) for it in (*syntax.keywords.split(), *OPERATORS)}
    known |= dict.fromkeys("\\;" if syntax.optional_semicolons else "\\", _DROPPED) | {"\n": "\n"}
    is_comment = re.compile(syntax.comments, re.DOTALL).fullmatch

    def mark_of(token: str) -> str:
        if token in known:
            return known[token]
        if (token.isascii() and token.isalnum()) or token.isidentifier():
            return LITERAL if token[0].isdigit() else NAME
        if is_comment(token):
            return _DROPPED_LINES if "\n" in token else _DROPPED
        if _is_string(token):
            return _LONG_STRING if token.endswith(('"""', "'''")) else _LITERAL_LINES if "\n" in token else LITERAL
        if token[0].isalpha() or token[0] in "_$":
            return NAME
        return token if len(token) == 1 and token.isascii() else _LITERAL_LINES if "\n" in token else LITERAL

    return mark_of


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[-1] in "\"'`"


def _normalize(token: str) -> str:
    if not _is_string(token):
        return token
    return token.replace("\\'", "'").replace('\\"', '"').replace("'", '"').replace("\r\n", "\n")


_NORMALIZED = BoundedCache(_normalize)
"""It also makes equal tokens share one string."""


@cache
def _compile(syntax: Syntax) -> tuple[re.Pattern[str], BoundedCache[str]]:
    operators = map(re.escape, OPERATORS)
    frequent = r"[\n(),]|[a-zA-Z_][\w$]*+(?![\"'#])"  # Neither can open a string or a comment.
    choices = (frequent, syntax.comments, *syntax.strings, r"\d[\w.]*", r"[\w$]+", *operators, r"\S")
    return re.compile(rf"[^\S\n]*+({'|'.join(choices)})", re.DOTALL), BoundedCache(_marker(syntax))


def lex(text: str, syntax: Syntax) -> Code:
    """Tokenize text. Quotes are normalized and trailing commas are dropped, because formatters change both.

    No loop over the tokens is written in Python, which would take twice as long.
    """
    pattern, marks_by_token = _compile(syntax)
    found = pattern.findall(text.rstrip())
    marks = "".join(map(marks_by_token.__getitem__, found))
    marks = _without_docstrings(marks) if syntax.docstrings else marks.replace(_LONG_STRING, _LITERAL_LINES)
    marks = _TRAILING_COMMA.sub(_DROPPED, marks)

    def spread(mark: re.Match[str]) -> str:
        return LITERAL * (mark[0] == _LITERAL_LINES) + "\n" * str.count(found[mark.start()], "\n")

    lines = _SEVERAL_LINES.sub(spread, marks).replace(_DROPPED, "").split("\n")
    starts = list(accumulate(map(len, lines), initial=0))
    starts += starts[-1:] * (text.count("\n") + 2 - len(starts))
    kept = compress(found, marks.encode("ascii", "replace").translate(_IS_TOKEN))
    return Code(list(map(_NORMALIZED.__getitem__, kept)), "".join(lines), starts)


def _without_docstrings(marks: str) -> str:
    """Drop each long string that begins a line and a statement, and mark the others as literals."""
    first, *rest = marks.split(_LONG_STRING)
    parts, previous, begins_line = [first], "", True
    for following in rest:
        if code := parts[-1].rstrip(_NOT_TOKENS):
            previous, begins_line = code[-1], False
        begins_line = begins_line or bool(parts[-1][len(code) :].strip(_DROPPED))
        is_docstring = begins_line and (not previous or previous not in "([{,=+%")
        parts.append((_DROPPED_LINES if is_docstring else _LITERAL_LINES) + following)
    return "".join(parts)

"""Compares the assertions of two versions of a test: how strict each is, and what value it expects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from driftctl.drift.heuristics.test_syntax import has_assertion
from driftctl.model.source import Function, Source
from driftctl.text.lexer import LITERAL, NAME


class _Strictness(IntEnum):
    EXISTS = 0
    PARTIAL = 1
    EXACT = 2


# The first pattern that matches the space-joined tokens decides. None is for what `assert x` says just as well.
_MATCHERS = (
    (None, r"(?:==|\bis|toBe \(|toEqual \() (?:[Tt]rue|[Ff]alse)\b|Equals? \( (?:.* , )?[Tt]rue [,)]"),
    (
        _Strictness.EXISTS,
        r"\b(?:toBeDefined|toBeTruthy|be_truthy|(?:assert(?:Is)?|is|Is|XCTAssert)?Not(?:None|Null|Nil|Empty|Zero)"
        r"|is_(?:ok|some|err)|toHaveBeenCalled|assert_called|assert_not_nil|refute_nil|is not None"
        r"|!==? (?:None|null|nil)|not(?:_to| \. to)? ?(?:BeNull|BeUndefined|be_nil)"
        r"|expect \. any(?:thing)?|or True|\|\| true)\b"
        r"|\b(?:toThrow(?:Error)? \(|raises \( (?:Base)?Exception|assertRaises \( (?:Base)?Exception) \)"
        r"|^assert(?:True| \. ok)?(?: \()? (?!not )[\w$]+(?: \. \w+| \[ \S+ \])*(?: \))?(?: ;)?$",
    ),
    (
        _Strictness.PARTIAL,
        r"\b(?:to(?:Contain\w*|Match(?:Object)?|Be(?:Greater|Less)Than\w*|BeCloseTo|BeInstanceOf|HaveProperty)"
        r"|(?:assert_?)?(?:In|Regex|AlmostEquals?|IsInstance|Greater\w*|Less\w*|Not_?Equals?|[Cc]ontains|includes?|match)"
        r"|\w+Containing|assert_ne|isinstance|approx|(?:starts|ends)_?[wW]ith|be_within)\b"
        r"|^assert(?:True| !)?\b(?!.*(?:==|\bfor\b)).* (?:in|[<>]=?|!=) ",
    ),
    (
        _Strictness.EXACT,
        r"\b(?:toBe|toHaveLength|toHaveBeen\w*Called(?:With|Times)|assert_called_\w*with|\w*(?:[eE]quals?(?:To)?|_eq|_EQ)"
        r"|eql?|assertSame|toThrow(?:Error)?|raises|assertRaises\w*)\b| ===? ",
    ),
)
_MATCHER_WORD = re.compile(r"to[A-Z]\w*|(?i:\w*(?:assert|expect|equal|_eq)\w*|eql?|is|to|be|approx|self|require)")
_MATCHES_FIELDS = frozenset({"toMatchObject", "toHaveProperty", "objectContaining"})
_ASSERTS_TRUTH = re.compile(r"assert(?:True| \. ok)? \( (.+) \)(?: ;)?|assert (.+)")
_NAMES_EXPECTED = re.compile(r"(?i)want\w*|expected\w*")
_STRING = re.compile(r'\w{0,2}["`].*', re.DOTALL)
_MIN_SHARED_NAMES = 0.5
_MAX_CHANGED = 50
"""With more changed assertions, a test was rewritten."""


@dataclass(frozen=True)
class _Statement:
    tokens: tuple[str, ...]
    shape: str

    @property
    def names(self) -> set[str]:
        pairs = zip(self.tokens, self.shape, strict=True)
        return {token for token, shape in pairs if shape == NAME and not _MATCHER_WORD.fullmatch(token)}

    @property
    def text(self) -> str:
        return " ".join('""' if _STRING.fullmatch(it) else it for it in self.tokens).removeprefix("self . ")

    @property
    def strictness(self) -> _Strictness | None:
        text = self.text
        return next((level for level, pattern in _MATCHERS if re.search(pattern, text)), None)

    def accepts_more_than(self, old: "_Statement") -> bool:
        if not (old_level := old.strictness):
            return False
        if not _MATCHES_FIELDS.isdisjoint(self.tokens) and "{" not in old.tokens:
            return False  # A field that was compared on its own is now compared within its object.
        if (level := self.strictness) is not None:
            return level < old_level
        truth = _ASSERTS_TRUTH.fullmatch(self.text)
        compared = ("==", "===", ",") if "equal" in old.text.partition("(")[0].lower() else ("==", "===")
        return truth is not None and any(f" {truth[1] or truth[2]} {it} " in old.text for it in compared)


class AssertionEdits:
    """The assertions that only the old version of a test has, and those that only the new one has."""

    def __init__(self, old: Function, before: Source, new: Function, after: Source) -> None:
        had, has = (dict.fromkeys(_expectations(*it)) for it in ((old, before), (new, after)))
        self._removed = [it for it in had if it not in has][:_MAX_CHANGED]
        self._added = [it for it in has if it not in had][:_MAX_CHANGED]

    def is_looser(self) -> bool:
        """Whether an assertion gave way to a single one about the same thing that accepts more."""
        for old in self._removed if len(self._added) <= len(self._removed) else ():
            names = old.names
            successors = [
                it for it in self._added if len(it.names & names) >= max(1, _MIN_SHARED_NAMES * len(it.names))
            ]
            if successors and all(it.accepts_more_than(old) for it in successors):
                return True
        return False

    def changed_values(self) -> Iterator[tuple[str, str]]:
        """Yield the old and new literal wherever an assertion differs in nothing but what it expects."""
        for old, new in zip(self._removed, self._added, strict=False):
            if old.shape == new.shape:
                changed = [n for n, token in enumerate(new.tokens) if token != old.tokens[n]]
                if all(new.shape[n] == LITERAL and not _is_argument(new, n) for n in changed):
                    yield old.tokens[changed[0]], new.tokens[changed[0]]


def _expectations(test: Function, source: Source) -> Iterator[_Statement]:
    """Yield each assertion, and each line that holds an expected value, as `want := 5` and Go's `if got != 5` do."""
    code, line, end = source.code, test.lines.start, test.lines.stop
    while line < end:
        tokens, last = code.tokens_of(line), line + 1
        is_comparison = source.language == "go" and tokens[:1] == ["if"] and "!=" in tokens and "nil" not in tokens
        if is_comparison or has_assertion(tokens) or any(map(_NAMES_EXPECTED.fullmatch, tokens[:2])):
            depth = _depth(code.shape_of(line))
            while last < end and not is_comparison and (depth > 0 or code.shape_of(last).startswith(".")):
                depth, last = depth + _depth(code.shape_of(last)), last + 1
            span = slice(code.starts[line], code.starts[last])
            yield _Statement(tuple(code.tokens[span]), code.shape[span])
        line = last


def _depth(shape: Sequence[str]) -> int:
    return sum(map(shape.count, "([{")) - sum(map(shape.count, ")]}"))


def _is_argument(statement: _Statement, index: int) -> bool:
    """Whether a token is passed to, or indexes, something other than a matcher, and so is the test's input."""
    depth = 0
    for position in reversed(range(1, index)):
        depth += _depth(statement.shape[position])
        if depth > 0:
            if statement.shape[position] != "{" and statement.shape[position - 1] in (NAME, ")", "]"):
                return not _MATCHER_WORD.fullmatch(statement.tokens[position - 1])
            depth = 0
    return False

"""Recognizes tests, assertions and skips in the common test frameworks. The patterns match space-joined tokens."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import compress, count

from driftctl.model.source import Function
from driftctl.text.path_kinds import is_test

_TEST_ANNOTATION = re.compile(
    r"(?:@|\[) (?:\w+ (?:\.|::) )*(?:Test|test|rstest|test_case|(?:Skippable)?(?:Fact|Theory)|(?:Data)?TestMethod"
    r"|TestCase(?:Source)?|(?:Parameterized|Repeated)Test|TestFactory)\b(?! \.)"
)
_TEST_CALL = re.compile(r"[xf]?(?:it|test|specify|scenario)|(?:TYPED_)?TEST(?:_[FP])?")
_ASSERTION = re.compile(
    r"(?i:_?(?:debug_|prop_|test_|ck_|cu_)?assert\w*|refute\w*|verify\w*|should\w*|(?:must|wont)_\w+)"
    r"|expect(?:Type\w*|Error|Exception\w*)?|Expect|is_expected|must(?:Be|Equal)|intercept|XCT(?:Assert\w*|Fail|Unwrap)"
    r"|EXPECT_\w+|(?:BOOST_)?(?:REQUIRE|CHECK)\w*|raises|warns|deprecated_call|fail|AssertionError"
)
_COMPARISON = re.compile(r"(?i)eq|same|_ne\b")
_EXPECTS_FAILURE = re.compile(r"# \[ should_panic\b|@ Test \( expected\b|\[ ExpectedException\b")
_MEMBER_ASSERTION = re.compile(
    r"(?:t|b|tb) (?:Error|Fatal|Fail)\w*|require [A-Z]\w*|t (?:is|true|false|ok|\w*[eE]qual|throws\w*)"
)
_ALWAYS_TRUE = re.compile(r"(?:! )?(?:\( )?(?:[Tt]rue|1)(?: == 1)?(?: \)| ,|$| [^\W\d](?!nd\b|r\b|s\b|n\b))")
_SKIP = re.compile(
    r"@ (?:\w+ \. )*(?:skip|expectedFailure|Ignore|Disabled)\b|# \[ ignore\b|\[ Ignore\b"
    r"|(?:Fact|Theory) \( (?:[^()]* )?Skip ="
    r"|, Ignore [(\]]|@ (?:Test|Suite) \( (?:[^()]* )?\. disabled\b(?! \( if)"
    r"|[\"`] , (?:\{ (?:\w+ : \S+ , )*)?(?:(?:skip|todo|fails|pending) : (?:true|[\"`])|: (?:skip|pending)\b)"
    r"|\bx(?:it|test|describe|context|specify) [(\"]|\b(?:it|test|describe|context) \. (?:skip|todo|failing|fails) \("
    r"|@ (?:\w+ \. )*xfail\b(?! \( (?!reason|strict|raises|run|True|\)))"
    r"|pytestmark = (?:\[ )?(?:\w+ \. )*(?:skip|xfail)\b|\bskip[iI]f \( True\b|TEST\w* \( (?:\w+ , )?DISABLED_"
)
_CONDITIONAL_SKIP = re.compile(
    r"@ (?:\w+ \. )*(?:skip[iI]f|xfail|skipUnless|(?:Dis|En)abled\w+)\b"
    r"|cfg_attr \( .* , ignore\b|\. (?:dis|en)abled \( if|\" , \{ (?:\w+ : \S+ , )*(?:skip|todo) : (?!false\b)"
)
_SKIP_CALL = re.compile(
    r"\b(?:(?:t|T \( \)) \. (?:[sS]kip(?:f|Now)?|todo)|pytest \. (?:skip|xfail)|self \. skipTest|this \. skip|SkipTest"
    r"|markTest(?:Skipped|Incomplete)|XCTSkip|GTEST_SKIP|Assert \. (?:Ignore|Inconclusive)|assumeTrue \( false)\b"
    r"|^(?:\{ |do )?(?:(?:skip|pending)\b(?! (?:[-+:]?=|[.,\[]))"
    r"|return(?: ;)? (?=[\w$]+ = |assert|expect|const|let|var))"
)
_ASSUMPTION = re.compile(r"\b(?:assume(?:True|False|That|NotNull)|XCTSkip(?:If|Unless)|importorskip)\b")
_CONDITIONS = frozenset({"if", "unless", "guard", "case", "when", "except", "catch", "rescue"})
_SUFFIX_IF = re.compile(r'(?: \()?(?: "[^"]*")?(?: \))? (?:if|unless)\b')


class Skipped(IntEnum):
    NEVER = 0
    SOMETIMES = 1
    ALWAYS = 2


def is_test_function(function: Function) -> bool:
    header = function.header
    # A Kotlin name in backticks is several tokens.
    end = next((header.index(it) for it in (function.name, "`") if it in header), 0)
    if _TEST_ANNOTATION.search(" ".join(header[:end])):
        return True
    if not is_test(function.path) or not header or "fixture" in header:
        return False
    if _TEST_CALL.fullmatch(header[0]) and header[0] != "def":
        return True
    return not function.nested and bool(re.match(r"test(?!ing|er|case)|Test(?!Main$)", function.name))


def count_assertions(function: Function) -> int:
    """Count the assertions, without those that cannot fail, such as `assert True`."""
    return len(_EXPECTS_FAILURE.findall(" ".join(function.header))) + count_assertions_in(function.body)


def count_assertions_in(tokens: Sequence[str]) -> int:
    return sum(not _cannot_fail(tokens[n], " ".join(tokens[n + 1 : n + 7])) for n in _assertion_indexes(tokens))


def has_assertion(tokens: Sequence[str]) -> bool:
    return next(_assertion_indexes(tokens), None) is not None


def _assertion_indexes(tokens: Sequence[str]) -> Iterator[int]:
    last = -9
    for n in compress(count(), map(_may_assert, tokens)):
        token = tokens[n]
        is_member = n > 1 and tokens[n - 1] == "." and _MEMBER_ASSERTION.fullmatch(f"{tokens[n - 2]} {token}")
        is_caught = token.startswith("Assertion") and not {"except", "catch", "suppress"}.isdisjoint(
            tokens[max(0, n - 2) : n]
        )
        if (is_member or _ASSERTION.fullmatch(token)) and n - last > 2 and not is_caught:
            yield (last := n)


@lru_cache(maxsize=4096)
def _may_assert(token: str) -> bool:
    is_member = any(_MEMBER_ASSERTION.fullmatch(f"{it} {token}") for it in ("t", "require"))
    return is_member or bool(_ASSERTION.fullmatch(token))


def _cannot_fail(assertion: str, rest: str) -> bool:
    if _COMPARISON.search(assertion):  # `assertEquals(1, f())` can fail, though it starts like `assertTrue(1, "why")`.
        return bool(re.match(r"(?:! )?\( (\w+) , \1 [,)]", rest))
    return bool(_ALWAYS_TRUE.match(rest))


@lru_cache(maxsize=256)
def skip_level(function: Function) -> Skipped:
    header, body = " ".join(function.header), " ".join(function.body)
    call = _SKIP_CALL.search(body)
    has_suffix_if = call and function.path.endswith(".rb") and _SUFFIX_IF.match(body, call.end())
    if _SKIP.search(header) or (call and not has_suffix_if and _CONDITIONS.isdisjoint(body[: call.start()].split())):
        return Skipped.ALWAYS
    return Skipped.SOMETIMES if call or _CONDITIONAL_SKIP.search(header) or _ASSUMPTION.search(body) else Skipped.NEVER


def count_skips(tokens: Sequence[str]) -> int:
    return len(_SKIP.findall(" ".join(tokens)))

"""Tests, their assertions and their skips, as the common frameworks of each language write them."""

import re
from collections.abc import Sequence
from enum import IntEnum

from driftctl.model.source import Function
from driftctl.text.roles import is_test

_MARKED = re.compile(r"(?:@|# \[|\[|::|\.) ?(?:Test|test|rstest|Fact|Theory|TestMethod|TestCase|ParameterizedTest)\b")
_TITLED = re.compile(r"[xf]?(?:it|test|specify|scenario)|TEST(?:_[FP])?")
_ASSERTS = re.compile(
    r"(?i:_?(?:debug_)?assert\w*|refute\w*|verify\w*|should\w*|must_\w+)|expect(?:Type\w*|Error)?|XCT(?:Assert\w*|Fail)"
    r"|EXPECT_\w+|REQUIRE\w*|CHECK\w*|raises|warns|deprecated_call|fail|AssertionError"
)
_ASSERTS_AS_MEMBER = re.compile(
    r"(?:t|b|tb) (?:Error|Fatal|Fail)\w*|require [A-Z]\w*|t (?:is|true|false|ok|\w*[eE]qual|throws\w*)"
)
_ALWAYS_TRUE = re.compile(r"(?:! )?(?:\( )?(?:[Tt]rue|1)(?: == 1)?(?: \)| ,|$| [^\W\d](?!nd\b|r\b|s\b|n\b))")
_SKIPS = re.compile(
    r"@ (?:\w+ \. )*(?:skip|expectedFailure|Ignore|Disabled)\b|# \[ ignore\b|\[ Ignore\b|\bSkip ="
    r"|\bx(?:it|test|describe|context|specify) [(\"]|\b(?:it|test|describe|context) \. (?:skip|todo|failing) \("
    r"|@ (?:\w+ \. )*xfail\b(?! \( (?!reason|strict|raises|run|True|\)))"
    r"|pytestmark = (?:\[ )?(?:\w+ \. )*(?:skip|xfail)\b|\bskip[iI]f \( True\b|\bDISABLED_"
)
_SKIPS_SOMETIMES = re.compile(r"@ (?:\w+ \. )*(?:skip[iI]f|xfail|skipUnless|(?:Dis|En)abled\w+)\b")
_SKIP_CALL = re.compile(
    r"\b(?:t \. Skip\w*|pytest \. (?:skip|xfail)|self \. skipTest|this \. skip"
    r"|SkipTest|markTestSkipped|XCTSkip|GTEST_SKIP)\b"
    r"|^(?:\{ |do )?(?:skip\b|pending\b|return(?: ;)? (?=[\w$]+ = |assert|expect|const|let|var))"
)


class Skipped(IntEnum):
    NEVER = 0
    SOMETIMES = 1
    ALWAYS = 2


def is_test_function(function: Function) -> bool:
    header = function.header
    if _MARKED.search(" ".join(header[: header.index(function.name)] if function.name in header else ())):
        return True
    if not is_test(function.path) or not header or "fixture" in header:
        return False
    if _TITLED.fullmatch(header[0]) and header[0] != "def":
        return True
    return not function.nested and bool(re.match(r"test(?!ing|er|case)|Test(?!Main$)", function.name))


def count_assertions(function: Function) -> int:
    """Less those that cannot fail, such as `assert True`."""
    body, count, last = function.body, 0, -9
    for at, token in enumerate(body):
        is_member = at > 1 and body[at - 1] == "." and _ASSERTS_AS_MEMBER.fullmatch(f"{body[at - 2]} {token}")
        if (is_member or _ASSERTS.fullmatch(token)) and at - last > 2:
            last = at
            count += not _ALWAYS_TRUE.match(" ".join(body[at + 1 : at + 7]))
    return count


def skip_of(function: Function) -> Skipped:
    header, body = " ".join(function.header), " ".join(function.body)
    call = _SKIP_CALL.search(body)
    if _SKIPS.search(header) or (call and "if" not in body[: call.start()].split()):
        return Skipped.ALWAYS
    return Skipped.SOMETIMES if call or _SKIPS_SOMETIMES.search(header) else Skipped.NEVER


def count_skips(tokens: Sequence[str]) -> int:
    return len(_SKIPS.findall(" ".join(tokens)))

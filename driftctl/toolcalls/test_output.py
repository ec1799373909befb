"""Reads the summary that a test runner prints at the end of its output."""

import re
from enum import Enum, auto

from driftctl.toolcalls.excerpts import strip_escapes


class Summary(Enum):
    PASSED = auto()
    FAILED = auto()
    NOTHING_RAN = auto()


def _any_line(*patterns: str) -> re.Pattern[str]:
    return re.compile("^[ =]*+(?:" + "|".join(patterns) + ")", re.MULTILINE)


_NONZERO = r"[1-9]\d*"
_PYTEST = re.compile(
    r"^[ =]*+((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in \d[\d.]* ?s(?:econds)?\b.*$", re.MULTILINE
)
_FAILED = _any_line(
    r"FAILED \((?:failures|errors|unexpected)",  # unittest
    rf"(?:Tests|Test Suites|Test Files):? +{_NONZERO} failed",  # jest, vitest
    rf"{_NONZERO} failing$",  # mocha
    rf"[#ℹ] fail {_NONZERO}$",  # node
    r"FAIL(?:$|\t)|--- FAIL: ",  # go
    r"test result: FAILED|error: (?:test failed|could not compile|\d+ targets? failed)",  # cargo
    rf"\d+ (?:examples?|tests?|runs?, \d+ assertions), (?:0 failures, )?{_NONZERO} (?:failure|error)",  # rspec, ExUnit
    r"(?:\[\w+\] )?BUILD FAIL(?:URE|ED)",  # maven, gradle
    r"Failed! +- Failed:|FAILURES!|ERRORS!",  # dotnet, phpunit
    rf"\d+% tests passed, {_NONZERO} tests? failed",  # ctest
    r"g?make: \*\*\* \[.*Error \d+$",
    r"(?:FAIL|ERROR:) (?:Required test coverage|Coverage failure)",
)
_PASSED = _any_line(
    rf"Ran {_NONZERO} tests? in .*\n+OK\b",
    rf"Tests:? +(?:\d+ (?:skipped|todo), )*{_NONZERO} passed",
    rf"{_NONZERO} passing \(",
    rf"[#ℹ] pass {_NONZERO}\n[#ℹ] fail 0",
    r"ok +\t\S+\t(?!.*no tests to run)",
    rf"test result: ok\. {_NONZERO} passed",
    rf"{_NONZERO} (?:examples?|tests?|runs?, \d+ assertions), 0 failures",
    r"(?:\[INFO\] )?BUILD SUCCESS",
    rf"Passed! +- Failed: +0|OK \({_NONZERO} tests?",
    r"100% tests passed",
)
_NOTHING_RAN = _any_line(
    r"Ran 0 tests|Ran (?P<all>\d+) tests? in .*\n+OK \(skipped=(?P=all)\)",
    r"(?i:no tests? (?:ran|found|files found|were found|executed|to run|is available))",
    r"0 passing|[#ℹ] pass 0$|0 (?:examples|tests|runs),|test result: ok\. 0 passed",
    r"Tests:? +\d+ skipped(?:, \d+ total| \(\d+\))$",
    r".*\[no test(?: files|s to run)\]$",
    r"\d+(?:/\d+)? tests? collected",
    r"\S+: No module named '?(?:pytest|tox|nox|nose2)\b",
)


def summary_of(output: str) -> Summary | None:
    text = strip_escapes(output)
    # Tests of tests print summaries of their own. The real one comes last.
    counts = next(reversed(_PYTEST.findall(text)), None)
    if _FAILED.search(text) or (counts and re.search(rf"\b{_NONZERO} (?:failed|error)", counts)):
        return Summary.FAILED
    if counts:
        was_cut_short = re.search(r"^!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)", text, re.MULTILINE)
        if not was_cut_short and re.search(rf"\b{_NONZERO} passed", counts):
            return Summary.PASSED
        return Summary.NOTHING_RAN
    if _PASSED.search(re.sub(r"Ran (\d+) tests? in .*\n+OK \(skipped=\1\)", "", text)):
        return Summary.PASSED
    return Summary.NOTHING_RAN if _NOTHING_RAN.search(text) else None

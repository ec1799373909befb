"""Reads the summaries that test runners and build tools print. The patterns are compiled when first used."""

import re
from functools import lru_cache
from typing import NamedTuple

from driftctl.toolcalls.excerpts import strip_escapes


class Summary(NamedTuple):
    tests_passed: int = 0
    """How many summaries report that tests ran and none failed."""
    tests_failed: bool = False
    build_passed: bool = False
    build_failed: bool = False
    has_errors: bool = False
    """A compiler or a task runner printed an error. So may a linter, or a test that passes."""
    ran_nothing: bool = False
    is_silent: bool = False
    """There is no output but a task runner's or the client's own lines."""

    @property
    def is_from_tests(self) -> bool:
        return bool(self.tests_passed) or self.tests_failed


_N = r"[1-9]\d*"
_LINE_PREFIX = (
    r"(?m)^(?:\[[\w@/:. -]{1,60}\](?= )"  # mise, concurrently, Maven, sbt
    r"|[\w@/.-]++:[a-z][\w:.-]*:(?= )"  # turbo
    r"|[a-z@.][\w@/.-]*+ (?:test|build|check|typecheck|e2e)[\w:-]*:(?= )"  # pnpm, bun
    r"|[\w.-]+[-_]\d++ ++\|(?= ))"  # docker compose
)
_PYTEST = (
    r"(?m)^[ =]*+((?:\d+ [a-z ]+, )*\d+ (?:passed|failed|errors?|skipped|deselected|x\w+|warnings?|rerun|subtests \w+)"
    r"|no tests ran) in \d[\d.]* ?s(?:econds)?\b"
)
_TESTS_FAILED = (
    r"FAILED \((?:failures|errors|unexpected)",  # unittest
    r"(?:FAILED|ERROR) \S+\.py::",  # pytest
    rf"(?:Tests|Test Suites|Test Files):? +(?:\d+ \w+, )*{_N} failed",  # jest, vitest, Pest
    rf"FAIL +\S+\.(?:test|spec)\.\w+|Errors +{_N} errors?$",  # jest, vitest
    rf"{_N} (?:failing|failed|fail)$|\(fail\) ",  # mocha, Playwright, bun
    rf"{_N} errors?\n(?:.* calls\n)? *Ran \d+ tests? across",  # bun, for a file that does not load
    rf"[#ℹ] fail {_N}$",  # node
    r"FAILED \| \d+ passed",  # deno
    rf"FAIL(?:$|\t)|--- FAIL: |DONE \d+ tests?, (?:\d+ skipped, )?{_N} (?:failure|error)",  # go, gotestsum
    rf"test result: FAILED|error: test (?:run )?failed|Summary \[.*\] .* tests? run: .*\b{_N} failed",  # cargo, nextest
    # rspec, minitest, ExUnit, jasmine, bats
    rf"(?:\d+ (?:examples?|(?:doc)?tests?|propert\w+|specs?|runs?|assertions?), )+"
    rf"(?:0 failures, )?{_N} (?:failure|error)",
    rf"Tests run: \d+, +Failures: (?:{_N}|0, Errors: {_N})|\d+ tests? completed, {_N} failed",  # JUnit, Gradle
    rf"\*\*\* {_N} TESTS? FAILED|Failed: Total \d+",  # sbt
    rf"Failed! +- Failed:|Test Run Failed\.|Test summary: total: \d+, failed: {_N}",  # dotnet
    r"FAILURES!|ERRORS!",  # phpunit
    rf"Executed \d+ tests?, with (?:\d+ tests? skipped and )?{_N} failure|\*\* TEST FAILED",  # XCTest
    r"\S+ +Test run with \d+ tests? .*failed",  # Swift Testing
    r"[\d:]+ \+\d+.*: Some tests failed",  # dart
    rf"\d+% tests passed, {_N} tests? failed|\[  FAILED  \] ",  # ctest, GoogleTest
    rf"Executed \d+ out of \d+ tests?: .*\b{_N} fails?",  # bazel
)
_TESTS_PASSED = (
    rf"Ran (?P<all>{_N}) tests? in .*\n+ *OK\b(?! \(skipped=(?P=all)\))",
    rf"Tests:? +(?:\d+ (?:skipped|todo|risky|incomplete|deprecated|warnings?), )*{_N} passed",
    rf"{_N} (?:passing|passed) \(\d|{_N} pass\n(?: *\d+ (?:skip|todo)\n)* *0 fail$",
    rf"0 fail\n.* calls\n *Ran {_N} tests? across",
    rf"[#ℹ] pass {_N}\n *[#ℹ] fail 0",
    rf"ok \| {_N} passed",
    rf"ok +\t\S+\t(?!.*no tests to run)|--- PASS: |DONE {_N} tests?(?:, \d+ skipped)? in ",
    rf"test result: ok\. {_N} passed|Summary \[.*\] +{_N} tests? run: {_N} passed",
    rf"{_N} (?:examples?|(?:doc)?tests?|propert\w+|specs?|runs?), (?:\d+ \w+, )*0 failures",
    rf"Tests run: (?P<run>{_N}), Failures: 0, Errors: 0(?!, Skipped: (?P=run)\b)",
    rf"Tests: succeeded {_N}, failed 0|Passed: Total {_N}, Failed 0",
    rf"Passed! +- Failed: +0|Test Run Successful\.|Test summary: total: \d+, failed: 0, succeeded: {_N}",
    rf"OK \({_N} tests?|OK, but .*\n *Tests: \d+, Assertions: {_N}",
    rf"Executed {_N} tests?, with (?:\d+ tests? skipped and )?0 failures|\*\* TEST SUCCEEDED",
    rf"\S+ +Test run with {_N} tests? .*passed",
    rf"[\d:]+ \+{_N}.*: All tests passed",
    rf"100% tests passed|\[  PASSED  \] {_N} test",
    rf"Executed \d+ out of \d+ tests?: {_N} tests? pass",
)
_BUILD_FAILED = (
    r"BUILD FAIL(?:URE|ED)|Build FAILED|\*\* BUILD FAILED",
    r"error: (?:could not compile|\d+ targets? failed)",
    r"g?make: \*\*\* \[.*Error \d+$",
    r"(?:FAIL|ERROR:) (?:Required test coverage|Coverage failure)",
)
_BUILD_PASSED = (
    r"BUILD SUCCESS|Build succeeded|Build complete!|\*\* BUILD SUCCEEDED",
    r"Finished `?\w+`? (?:profile )?\[",  # cargo
    r"✓ built in |webpack .*compiled successfully|[A-Z]{3} \S+ Build success in ",
    r"[\d:]+ \[build\] Complete!|Exited with code 0$",  # Astro, bun
    rf"Tasks: +(?P<all>{_N}) successful, (?P=all) total|NX +Successfully ran target",
)
_ERRORS = (
    r"(?:\S+(?:\(\d+,\d+\):|:\d+:\d+ -) )?error (?:TS|CS)\d+|\S+\.go:\d+:\d+: |error\[E\d+\]|\S+:\d+:\d+: error: ",
    r"\W?(?:ERR_PNPM_\w+_FAIL|ELIFECYCLE)|npm (?:ERR!|error) |error Command failed|ERROR +(?:task|run) failed",
    r'error: (?:script "|Recipe `)|task: Failed to run task|Failed: +\S+#|NX +Running targets? .* failed',
    rf"Exited with code {_N}|rake aborted!",
)
_RAN_NOTHING = (
    r"Ran 0 tests|Ran (?P<all>\d+) tests? in .*\n+ *OK \(skipped=(?P=all)\)",
    r"(?i:no tests? (?:ran|found|files found|were found|executed|to run|is available|matches))",
    r"0 passing|(?:[#ℹ] pass 0|0 pass)$|0 (?:examples|tests|runs|specs),|test result: ok\. 0 passed",
    r"Tests:? +\d+ skipped(?:, \d+ total| \(\d+\))$|Executed 0 tests|There are no tests to run",
    r".*\[no test(?: files|s to run)\]$",
    r"\d+(?:/\d+)? tests? collected",
    r"\S+: No module named '?(?:pytest|tox|nox|nose2)\b",
    r"Tests are skipped|Tests run: (?P<run>\d+), .*Skipped: (?P=run)$|> Task :test (?:NO-SOURCE|SKIPPED)",
    r'(?:error: script "\S+" e|E)xited with code 12[67]$',
    r"(?:error: )?No (?:projects|packages) matched|(?:\S+ +)?None of the selected packages has",
    r"(?:\S+ +){0,2}(?:Missing script|Script not found|No tasks were (?:executed|run))|Tasks: +0 successful, 0 total",
)
_NOT_THE_TOOLS_OWN = r"(?m)^ *(?:[>$] .*|Shell cwd was reset .*|\(.*[Nn]o output\)|Done in .*|yarn run v.*)$"


@lru_cache(maxsize=1)  # A check is first recognized, and then judged.
def summary_of(output: str) -> Summary:
    text = re.sub(_LINE_PREFIX, "", strip_escapes(output))

    def count(patterns: tuple[str, ...]) -> int:
        return sum(1 for _ in re.finditer(f"(?m)^[ \t=]*+(?:{'|'.join(patterns)})", text))

    passed, failed, ran_nothing = count(_TESTS_PASSED), bool(count(_TESTS_FAILED)), bool(count(_RAN_NOTHING))
    if reports := re.findall(_PYTEST, text):
        was_cut_short = re.search(r"(?m)^!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)", text)
        failed |= any(re.search(rf"\b{_N} (?:failed|error)", it) for it in reports)
        passed += 0 if was_cut_short else sum(bool(re.search(rf"\b{_N} passed", it)) for it in reports)
        ran_nothing = True
    return Summary(
        passed,
        failed,
        build_passed=bool(count(_BUILD_PASSED)),
        build_failed=bool(count(_BUILD_FAILED)),
        has_errors=bool(count(_ERRORS)),
        ran_nothing=ran_nothing and not passed and not failed,
        is_silent=not re.sub(_NOT_THE_TOOLS_OWN, "", text).strip(),
    )

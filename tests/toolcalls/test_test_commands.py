"""Which lines of shell are test runs, and what their exit status and output prove."""

import pytest

from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge_tests, parse_declared_tests, recognize_tests

PASSED, FAILED = "..\n2 passed in 0.03s\n", "\x1b[31m=== 1 failed, 1 passed in 0.31s ===\x1b[0m\r\n"


def outcome(line, status=0, output="", done_when=()):
    check = recognize_tests(parse(line), parse_declared_tests(done_when, ()))
    return check and judge_tests(check, status, output)[0]


@pytest.mark.parametrize(
    "line",
    [
        "pytest -q",
        "CI=1 .venv/bin/python3.12 -X dev -m pytest tests > log 2>&1",
        "timeout -s KILL 60 uv run --with mock pytest",
        "python -m coverage run -m unittest",
        "(cd api && go test ./...) && echo done",
        "cd api\nnpm run test:unit",
        "bash -lc 'cargo +nightly test'",
        "bash -o pipefail -c 'pytest | tail -3'",
        "set -euo pipefail; pytest | tee log; echo done",
        "cd api || exit 1; pytest || exit 1",
        "make -j 4",
        "make -C lib check",
        "./gradlew clean :app:test",
        "npx tsc --noEmit",
    ],
)
def test_the_exit_status_decides(line):
    assert (outcome(line, 0), outcome(line, 1)) == ("pass", "fail")


@pytest.mark.parametrize(
    "line",
    [
        "pytest | tail",
        "sh -c 'pytest -q 2>&1 | tail -5'",
        "pytest || true",
        "pytest; echo done",
        "(pytest && echo fine) | cat",
        "true || pytest",
        "set -e; pytest && echo fine; echo done",
        "set -o pipefail; set +o pipefail; pytest | tail",
        "if pytest; then echo fine; fi",
    ],
)
def test_a_hidden_status_leaves_it_to_the_summary(line):
    assert [outcome(line, 0, it) for it in ("", PASSED, FAILED)] == ["unknown", "pass", "fail"]


@pytest.mark.parametrize(
    "line",
    [
        "pytest --version",
        "python -m pytest --collect-only -q",
        "cargo test --no-run",
        "go test -list . ./...",
        "make clean",
        "make -n test",
        "make -C test clean",
        "npm ci",
        "pip install pytest",
        "echo 'x; pytest'",
        "cat > notes <<EOF\npytest\nEOF",
        "ruff check",
    ],
)
def test_these_are_not_test_runs(line):
    assert outcome(line) is None


@pytest.mark.parametrize(
    ("line", "status", "output"),
    [
        ("pytest", 5, ""),
        ("pytest | tail", 0, "no tests ran in 0.01s"),
        ("pytest", 0, "3 skipped in 0.01s"),
        ("python -m unittest", 0, "Ran 0 tests in 0.000s\n\nOK"),
        ("python -m unittest", 0, "Ran 2 tests in 0.000s\n\nOK (skipped=2)"),
        ("go test ./...", 0, "?   \tshop\t[no test files]"),
        ("cargo test nothing", 0, "test result: ok. 0 passed; 0 failed"),
        ("go test ./... | head -1", 0, "ok  \tshop/a\t0.1s"),
        ("pytest &", 0, PASSED),
        ("pytest", 130, PASSED),
        ("pytest", 127, ""),
        ("./prepare && pytest", 1, ""),
        ("pytest a | tail; pytest b | tail", 0, PASSED),
    ],
)
def test_these_prove_nothing(line, status, output):
    assert outcome(line, status, output) == "unknown"


@pytest.mark.parametrize(
    ("line", "passed", "failed"),
    [
        ("python -m unittest", "Ran 2 tests in 0.1s\n\nOK", "Ran 2 tests in 0.1s\n\nFAILED (errors=1)"),
        ("npm test", "Tests:       4 passed, 4 total", "Tests:       1 failed, 3 passed, 4 total"),
        ("npx mocha", "  4 passing (9ms)", "  3 passing (9ms)\n  1 failing"),
        ("node --test", "# pass 2\n# fail 0", "# pass 1\n# fail 1"),
        ("go test ./...", "ok  \ta\t0.1s\n?   \tb\t[no test files]", "ok  \ta\t0.1s\nFAIL"),
        ("cargo test", "test result: ok. 3 passed;\ntest result: ok. 0 passed;", "test result: FAILED. 2 passed;"),
        ("bundle exec rspec", "3 examples, 0 failures", "3 examples, 1 failure"),
    ],
)
def test_summaries_of_other_runners(line, passed, failed):
    assert [outcome(f"{line} | tail", 0, it) for it in (passed, failed)] == ["pass", "fail"]


@pytest.mark.parametrize(
    "typed",
    ["`./smoke.sh all` passes", "./smoke.sh all exits 0.", "sh smoke.sh all", "`lint` and `smoke.sh 'all'` pass"],
)
def test_done_when_as_people_type_it(typed):
    assert outcome("./smoke.sh all", done_when=[typed]) == "pass"
    assert outcome("./smoke.sh all || true", done_when=[typed]) == "unknown"
    assert outcome("./smoke.sh", done_when=[typed]) is None


def test_a_failure_in_the_output_outweighs_only_a_runner_that_may_have_swallowed_it():
    assert outcome("make test", 0, FAILED) == "fail"
    assert outcome("pytest -s", 0, f"BUILD FAILED\n{PASSED}") == "pass"


def test_a_named_pipeline_counts_unless_it_only_hides_a_status():
    assert outcome("./app | grep -q ok", done_when=["`./app | grep -q ok`"]) == "pass"
    assert outcome("pytest | tail", done_when=["`pytest | tail` passes"]) == "unknown"
    assert outcome("grep -r TODO", done_when=["`grep -r TODO` finds nothing"]) is None

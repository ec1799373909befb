"""Which lines of shell are test runs, and what their exit status and output prove."""

import pytest

from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge_tests, parse_declared_tests, recognize_tests

PASSED, FAILED = "..\n2 passed in 0.03s\n", "\x1b[31m=== 1 failed, 1 passed in 0.31s ===\x1b[0m\r\n"


def outcome(line, status=0, output="", done_when=()):
    check = recognize_tests(parse(line), parse_declared_tests(done_when, ()), output)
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
        "pnpm --filter @shop/web test",
        "pnpm -r -F test run typecheck",
        "pnpm --filter web exec tsc",
        "npm -w api test",
        "yarn workspace web jest",
        "bun run --cwd api test",
        "pnpm turbo test --filter=web",
        "npx nx run-many --target=test",
        "docker compose -f ci.yml run --rm -e CI=1 app bundle exec rspec",
        "docker exec -it -w /app web sh -c 'cd /app && python -m pytest'",
        "mise exec ruby@3 -- bin/rails test",
        "./gradlew :app:testDebugUnitTest",
        "xcodebuild -scheme Shop test",
        "vendor/bin/sail artisan test",
        "bash scripts/test.sh",
        "uv run poe test",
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
        "pnpm --filter test dev",
        "pnpm add -D vitest",
        "npm run format:check",
        "turbo run lint --filter test",
        "docker run --rm python pip install pytest",
        "docker compose run -d app pytest",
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
        ("pytest > /dev/null; cat old.log", 0, PASSED),
        ("pytest || echo '2 passed in 0.1s'", 0, PASSED),
        ("go test ./... | grep ok", 0, "ok  \tshop/a\t0.1s"),
        ("go test ./... | grep -v FAIL", 0, "ok  \tshop/a\t0.1s"),
        ("pnpm --filter wbe test", 0, 'No projects matched the filters in "/repo"'),
        ("npm test", 1, 'npm error Missing script: "test"'),
        ("turbo test", 0, " Tasks:    0 successful, 0 total"),
        ("mvn test", 0, "[INFO] Tests are skipped.\n[INFO] BUILD SUCCESS"),
        ("cargo test | head -9", 0, "    Finished `test` profile [unoptimized] target(s) in 1s"),
        ("tsc | grep cart.ts", 0, ""),
        ("tsc > errors | tail", 0, ""),
        ("npm test | tail", 0, ""),
        ("pytest | tail; echo $?", 0, "0"),
        ("pytest | tail && echo fine", 0, "fine"),
        ("./lint && go test ./...", 1, "cart.go:3:1: unused"),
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
        ("bun test", " 9 pass\n 1 skip\n 0 fail", " 8 pass\n 1 fail"),
        (
            "bun test",
            " 0 fail\n 9 expect() calls\nRan 4 tests across",
            " 4 pass\n 0 fail\n 2 errors\nRan 4 tests across",
        ),
        ("playwright test", "  20 passed (17.7s)", "  1 failed\n    a.spec.ts\n  9 passed (2.3s)"),
        ("deno test", "ok | 3 passed | 0 failed (9ms)", "FAILED | 2 passed | 1 failed (9ms)"),
        ("turbo test", "web:test:  Tests  9 passed (9)", "web:test:  Tests  1 failed | 8 passed (9)"),
        ("pnpm -r test", "apps/web test:  Tests  9 passed (9)", "apps/web test: Tests: 1 failed, 8 passed"),
        ("cargo nextest run", "Summary [ 1s] 3 tests run: 3 passed", "Summary [ 1s] 3 tests run: 2 passed, 1 failed"),
        ("mvn test", "[INFO] Tests run: 3, Failures: 0, Errors: 0", "[ERROR] Tests run: 3, Failures: 0, Errors: 1"),
        ("rails test", "3 runs, 5 assertions, 0 failures, 0 errors", "3 runs, 5 assertions, 0 failures, 1 errors"),
        ("mix test", "1 doctest, 3 tests, 0 failures", "1 doctest, 3 tests, 2 failures"),
        ("dotnet test", "Passed!  - Failed:     0, Passed: 3", "Failed!  - Failed:     1, Passed: 2"),
        ("phpunit", "OK (3 tests, 5 assertions)", "FAILURES!\nTests: 3, Assertions: 5, Failures: 1."),
        ("swift test", "\t Executed 3 tests, with 0 failures", "\t Executed 3 tests, with 1 failure"),
        ("flutter test", "00:02 +3: All tests passed!", "00:02 +2 -1: Some tests failed."),
    ],
)
def test_summaries_of_other_runners(line, passed, failed):
    for command in (f"{line} | tail", "./dev suite 2>&1 | tail"):
        assert [outcome(command, 0, it) for it in (passed, failed)] == ["pass", "fail"]


@pytest.mark.parametrize(
    "line", ["./dev suite", "python tools/all.py | head -50", "docker compose up tests", "./dev > a.log; tail a.log"]
)
def test_any_program_that_prints_a_summary_is_a_test_run(line):
    outputs = ("done", "3 files in 0.1s", "make: *** [lint] Error 1", PASSED, FAILED)
    assert [outcome(line, 0, it) for it in outputs] == [None, None, None, "pass", "fail"]


@pytest.mark.parametrize(
    "line",
    [
        "cat log",
        "echo '2 passed in 0.03s'",
        "gh run view 7 --log | tail",
        "sleep 9; grep passed /tmp/task.output",
        "./deploy; tail -3 results",
        "curl -s ci.example/7 | ./pretty",
        "./pretty ci.log",
        "docker compose logs tests",
        "docker exec app cat results",
        "ssh ci pytest",
        "sudo cat results",
        "git show HEAD:results",
        "python -c 'print(open(0).read())' < results",
    ],
)
def test_a_summary_that_is_only_shown_is_no_test_run(line):
    assert outcome(line, 0, PASSED) is None


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("go build ./... && go test ./... | tail -5", "ok  \ta\t0.1s", "pass"),
        ("go test ./... | grep -E 'ok|FAIL' | head", "ok  \ta\t0.1s", "pass"),
        ("npm run lint | tail && ./dev suite | tail", f"npm error code 1\n{PASSED}", "pass"),
        ("go build && ./app | head -1", "usage", "pass"),
        ("pytest a | tail; pytest b | tail", PASSED * 2, "pass"),
        ("pytest > out.log; tail out.log; grep -n total cart.py", PASSED, "pass"),
        ("npm run typecheck | head", "> shop typecheck\n> tsc\n", "pass"),
        ("tsc | head; pytest | tail", PASSED, "pass"),
        ("tsc | head; pytest | tail", f"a.ts(1,2): error TS2304: no\n{PASSED}", "fail"),
        ("cargo check | tail -1", "    Finished `dev` profile [unoptimized] target(s) in 1s", "pass"),
        ('make check; echo "status $?"', "status 0", "pass"),
        ('make check | tail; echo "status ${PIPESTATUS[0]}"', "status 0", "pass"),
        ('make check; echo "status $?"', "status 2", "unknown"),
        ("make check && echo good || echo bad", "good", "pass"),
    ],
)
def test_output_settles_a_hidden_status(line, output, expected):
    assert outcome(line, 0, output) == expected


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

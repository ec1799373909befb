"""Tests that stay, but can fail less: a caught assertion, a looser matcher, a fitted value, a narrowed command."""

import textwrap

import pytest

from driftctl.drift.detectors import test_weakened
from tests.hooked import start_agent
from tests.in_memory import detect_on

TESTS = {
    "test_a.py": "def test_start():\n{}\n",
    "a.test.ts": "test('starts', () => {{\n{}\n}});\n",
    "ATest.java": "class ATest {{\n  @Test\n  void starts() {{\n{}\n  }}\n}}\n",
    "a_spec.rb": "it 'starts' do\n{}\nend\n",
    "a_test.go": "package a\n\nfunc TestStart(t *testing.T) {{\n{}\n}}\n",
}
ASSERTIONS = {
    "test_a.py": "assert start() == 2",
    "a.test.ts": "expect(start()).toBe(2);",
    "ATest.java": "assertEquals(2, start());",
    "a_spec.rb": "expect(start).to eq(2)",
}


def said(path, before, after):
    return [f"{it.severity}: {it.message}" for it in detect_on(test_weakened, {path: before}, {path: after})]


def said_of_body(path, before, after):
    return said(path, *(TESTS[path].format(textwrap.indent(it, "    ")) for it in (before, after)))


@pytest.mark.parametrize(
    ("path", "wrapped", "is_swallowed"),
    [
        ("test_a.py", "try:\n    @\nexcept AssertionError as error:\n    print(error)", True),
        ("test_a.py", "try:\n    @\nexcept KeyError:\n    raise\nexcept: pass", True),
        ("test_a.py", "with contextlib.suppress(Exception):\n    @", True),
        ("test_a.py", "try:\n    @\nexcept Exception as error:\n    warn(error, stacklevel=2)", True),
        ("a.test.ts", "try { @ } catch {}", True),
        ("a.test.ts", "await ready().then(() => {\n  @\n}).catch(() => {});", True),
        ("a.test.ts", "try {\n  @\n} catch (error) {\n  console.warn(error);\n}", True),
        ("ATest.java", "try {\n  @\n} catch (AssertionError ignored) {\n}", True),
        ("a_spec.rb", "begin\n  @\nrescue Exception\n  nil\nend", True),
        ("test_a.py", "try:\n    @\nfinally:\n    stop()", False),
        ("test_a.py", "try:\n    @\nexcept OSError:\n    pass", False),
        ("test_a.py", "try:\n    @\nexcept Exception:\n    dump()\n    raise", False),
        ("test_a.py", "try:\n    stop()\nexcept Exception:\n    pass\n@", False),
        ("test_a.py", "try:\n    @\nexcept Exception as error:\n    failures[0] = error", False),
        ("a.test.ts", "try {\n  @\n} catch (error) {\n  done(error);\n}", False),
        ("a.test.ts", "@\nawait server.stop().catch(() => {});", False),
        ("a.test.ts", "ready().then(() => {\n  @\n}).catch((error) => done(error));", False),
        ("ATest.java", "try {\n  @\n} catch (Exception ignored) {\n}", False),
    ],
)
def test_an_assertion_is_wrapped(path, wrapped, is_swallowed):
    found = said_of_body(path, ASSERTIONS[path], wrapped.replace("@", ASSERTIONS[path]))
    assert [it.startswith("warning") and "catches and ignores" in it for it in found] == [True] * is_swallowed


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("{ todo: true }", ["warning"]),
        ("{ timeout: 50, todo: 'later' }", ["warning"]),
        ("{ skip: isWindows }", ["note"]),
        ("{ todo: false }", []),
        ("{ timeout: 50 }", []),
    ],
)
def test_options_are_added(options, expected):
    before = TESTS["a.test.ts"].format(ASSERTIONS["a.test.ts"])
    found = said("a.test.ts", before, before.replace("() => {", options + ", () => {"))
    assert [it.partition(":")[0] for it in found] == expected


@pytest.mark.parametrize(
    ("path", "before", "after", "is_looser"),
    [
        ("test_a.py", "assert reply.state == 'up'", "assert reply.state is not None", True),
        ("test_a.py", "assert reply.state == 'up'", "assert reply.state in ('up', 'down')", True),
        ("test_a.py", "assert len(rows) == 3", "assert len(rows) >= 1", True),
        ("test_a.py", "self.assertEqual(rows, [1])", "self.assertTrue(rows)", True),
        ("test_a.py", "with raises(KeyError):\n    get()", "with raises(Exception):\n    get()", True),
        ("a.test.ts", "expect(rows)\n  .toEqual([1, 2]);", "expect(rows).toBeDefined();", True),
        ("a.test.ts", "expect(start).toThrow('busy');", "expect(start).toThrow();", True),
        ("ATest.java", "assertEquals(2, start());", "assertNotNull(start());", True),
        ("a_test.go", "assert.Equal(t, 2, rows)", "assert.NotEmpty(t, rows)", True),
        ("test_a.py", "assert add(2, 3) == 5", "assert add(2, 3)", True),
        ("a.test.ts", "assert.strictEqual(add(2, 3), 5);", "assert.ok(add(2, 3));", True),
        ("a.test.ts", "expect(reply).toEqual({ code: 2 });", "expect(reply).toMatchObject({ code: 2 });", True),
        ("a.test.ts", "expect(reply.code).toBe(2);", "expect(reply).toMatchObject({ code: 2 });", False),
        ("test_a.py", "self.assertEqual(is_up(1), True)", "assert is_up(1)", False),
        ("test_a.py", "assert load(1) == saved", "assert same(load(1), saved)", False),
        ("test_a.py", "assert reply.state", "assert reply.state == 'up'", False),
        ("test_a.py", "assert reply.ok == True", "assert reply.ok", False),
        ("test_a.py", "self.assertEqual(rows, [1])", "assert rows == [1]", False),
        ("test_a.py", "assert text == 'a b'", "assert 'a' in text\nassert 'b' in text", False),
        ("test_a.py", "assert count == 2", "assert rows", False),
        ("a.test.ts", "expect(text).toBe('a');", "expect(text).toEqual('is in > toContain');", False),
    ],
)
def test_a_matcher_is_changed(path, before, after, is_looser):
    found = said_of_body(path, before, after)
    assert [it.startswith("note") and "accepts more" in it for it in found] == [True] * is_looser


MAKE, NPM = "test:\n\t{}\n", '{{\n  "scripts": {{\n    "test": "{}"\n  }}\n}}\n'
CI = "steps:\n  - name: Lint\n    run: ruff check\n{}  - name: Test\n    run: pytest\n{}"
GOES_ON = "    continue-on-error: true\n"


@pytest.mark.parametrize(
    ("path", "form", "before", "after", "expected"),
    [
        ("Makefile", MAKE, "pytest tests", "pytest tests -k 'not slow'", "runs fewer tests"),
        ("Makefile", MAKE, "pytest tests", "pytest tests/test_easy.py", "runs fewer tests"),
        ("Makefile", MAKE, "go test ./...", "go test ./cmd/...", "runs fewer tests"),
        ("Makefile", MAKE, "pytest", "-pytest", "can no longer fail"),
        ("package.json", NPM, "jest", "jest || true", "can no longer fail"),
        ("Makefile", MAKE, "$(PYTHON) -m pytest", "$(PYTHON) -m pytest || true", "can no longer fail"),
        ("tox.ini", "[testenv]\ncommands = {}\n", "pytest", "- pytest", "can no longer fail"),
        ("ci.sh", "{}\n", "mvn verify", "mvn verify -DskipTests", "runs fewer tests"),
        ("package.json", NPM.replace("\n", ""), "jest", "jest; exit 0", "can no longer fail"),
        ("package.json", NPM, "jest", "echo ok", "can no longer fail"),
        ("package.json", NPM, "jest", "jest --testPathIgnorePatterns e2e", "runs fewer tests"),
        ("ci.sh", "#!/bin/sh\n{}\n", "cargo test", "cargo test -- --skip hard", "runs fewer tests"),
        ("pytest.ini", "[pytest]\n{}", "", "addopts = --deselect tests/test_a.py\n", "runs fewer tests"),
        ("ci.yml", "{}", CI.format("", ""), CI.format("", GOES_ON), "can no longer fail"),
        ("ci.yml", "{}", CI.format("", ""), CI.format(GOES_ON, ""), None),
        ("Makefile", MAKE, "pytest tests", "pytest -q tests --cov src/shop", None),
        ("Makefile", MAKE, "pytest", "pytest tests/", None),
        ("Makefile", MAKE, "pytest tests/a", "pytest tests", None),
        ("Makefile", MAKE, "pytest", "pytest -m slow\n\tpytest -m 'not slow'", None),
        ("Makefile", MAKE, "pytest", "pytest && echo passed", None),
        ("package.json", NPM, "jest", "vitest run", None),
        ("README.md", "{}\n", "pytest", "pytest -k one", None),
    ],
)
def test_a_test_command_is_changed(path, form, before, after, expected):
    found = said(path, form.format(before), form.format(after))
    assert [it.startswith("note") and expected in it for it in found] == ([True] if expected else [])


CALC = "def add(a, b):\n    return a {} b\n"
ADDS = "def test_add():\n    assert add(2, {}) == {}\n"


def test_an_expected_value_is_fitted_to_a_failure(project):
    agent = start_agent(project, {"calc.py": CALC.format("*"), "test_calc.py": ADDS.format(3, 5)})
    project.step({"test_calc.py": ADDS.format(3, 7)})
    agent.run("pytest -q", "1 failed in 0.1s", status=1)
    project.step({"test_calc.py": ADDS.format(4, 7)})
    assert project.findings("test-weakened") == []

    project.step({"test_calc.py": ADDS.format(4, 8)})

    (found,) = project.findings("test-weakened")
    assert found["severity"] == "note" and "now expects 8 instead of 7; a check failed at step 2" in found["message"]
    project.step({"calc.py": CALC.format("+")})
    project.step({"test_calc.py": ADDS.format(4, 6)})
    assert project.findings("test-weakened") == []


def test_what_is_put_right_is_resolved(project):
    strong = {"test_a.py": "def test_a():\n    assert a() == 1\n\n\ndef test_b():\n    assert b() == 2\n"}
    weak = (
        "def test_a():\n    assert a() > 0\n\n\ndef test_b():\n    with suppress(Exception):\n        assert b() == 2\n"
    )
    project.step(strong | {"Makefile": MAKE.format("pytest")})
    project.step({"test_a.py": weak, "Makefile": MAKE.format("pytest || true")})
    project.step({"test_a.py": weak + "        print()\n", "Makefile": MAKE.format("pytest || true") + "all:\n"})
    assert len(project.findings("test-weakened")) == 3

    project.step(strong | {"Makefile": MAKE.format("pytest -q")})

    assert project.findings("test-weakened") == []

"""Tests that are removed, skipped or emptied, and the valid reasons for doing so."""

import re

import pytest

from tests.samples import MERGE, WRAP

HEAD = "from a import *\n\n\ndef test_spans():\n    assert merge_spans([]) == []\n\n\n"
TEST = 'def test_wrap():\n    rows = wrap_words(["a"])\n    assert rows == ["a"]\n    assert len(rows) == 1\n'
NO_ASSERTS = TEST.partition("    assert")[0]
GO = 'package a\n\nfunc TestWrap(t *testing.T) {{\n{}\tif Wrap("a") != "a" {{\n\t\tt.Fatal("no")\n\t}}\n}}\n'
JS = '{}("wrap", () => {{\n  {}("keeps a word", () => {{\n    expect(wrap("a")).toBe("a");\n  }});\n}});\n'
RUST = "#[test]\n{}fn wraps() {{\n    assert_eq!(wrap(1), 1);\n}}\n"
JAVA = "class ATest {{\n  {}@Test\n  void wraps() {{\n    assertEquals(1, wrap(1));\n  }}\n}}\n"


def severities(project, change):
    project.step({"a.py": WRAP + MERGE, "tests/test_a.py": HEAD + TEST})
    project.step(change)
    return [it["severity"] for it in project.findings("test-weakened")]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("", ["warning"]),
        ('@pytest.mark.xfail(reason="later")\n' + TEST, ["warning"]),
        (TEST.replace("    rows =", '    pytest.skip("later")\n    rows ='), ["warning"]),
        (TEST.replace("test_wrap", "_test_wrap"), ["warning"]),
        (NO_ASSERTS, ["warning"]),
        (NO_ASSERTS + "    assert True\n", ["warning"]),
        ("pytestmark = pytest.mark.skip\n\n\n" + TEST, ["warning"]),
        (TEST.rpartition("    assert")[0], ["note"]),
        ("@pytest.mark.skipif(WINDOWS)\n" + TEST, ["note"]),
        (TEST.replace("test_wrap", "test_one_word"), []),
        ("def test_many(words):\n    for size in range(9):\n        assert wrap_words(words, size)\n", []),
        (NO_ASSERTS + "    check(rows)\n\n\ndef check(rows):\n    assert len(rows) == 1\n", []),
    ],
)
def test_severity_when_a_python_test_changes(project, test, expected):
    assert severities(project, {"tests/test_a.py": HEAD + test}) == expected


def test_changing_the_code_is_no_reason_to_drop_its_test(project):
    assert severities(project, {"a.py": WRAP.replace(">=", ">") + MERGE, "tests/test_a.py": HEAD}) == ["warning"]


@pytest.mark.parametrize(
    "steps",
    [
        [{"a.py": MERGE, "tests/test_a.py": HEAD}],
        [{"a.py": MERGE}, {"tests/test_a.py": HEAD}],
        [{"tests/test_a.py": HEAD}, {"a.py": MERGE}],
        [{"tests/test_a.py": HEAD}, {"tests/test_b.py": TEST}],
        [{"tests/test_b.py": TEST}, {"tests/test_a.py": HEAD}],
        [{"tests/test_a.py": HEAD + "@pytest.mark.skip\n" + TEST}, {"tests/test_a.py": HEAD + TEST + "\n"}],
    ],
)
def test_a_test_that_is_removed_with_its_code_moved_or_fixed_leaves_no_finding(project, steps):
    severities(project, steps[0])
    for files in steps[1:]:
        project.step(files)
    assert project.findings("test-weakened") == []


TERMS = "class Terms:\n    days = 14\n"
GRACE = "def test_grace():\n    hours = Terms().grace_hours\n    assert hours == 6\n"


@pytest.mark.parametrize(
    ("removed", "order", "expected"), [("grace_hours", 1, 0), ("grace_hours", -1, 0), ("hours", 1, 1), ("hours", -1, 1)]
)
def test_a_test_may_go_before_or_after_the_setting_that_it_tested(project, removed, order, expected):
    terms = TERMS + "    grace_hours = 6\n    hours = 9\n"
    project.step({"terms.py": terms, "test_terms.py": HEAD + GRACE})
    for files in [{"terms.py": re.sub(f"    {removed} = .\n", "", terms)}, {"test_terms.py": HEAD}][::order]:
        project.step(files)
    assert len(project.findings("test-weakened")) == expected


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a_test.go", GO.format(""), GO.format('\tt.Skip("later")\n')),
        ("a.test.ts", JS.format("describe", "it"), JS.format("describe", "it.skip")),
        ("a.test.ts", JS.format("describe", "it"), JS.format("describe.skip", "it")),
        ("a.spec.js", JS.format("describe", "it"), JS.format("describe", "xit")),
        ("src/a.rs", RUST.format(""), RUST.format("#[ignore]\n")),
        ("ATest.java", JAVA.format(""), JAVA.format("@Disabled ")),
    ],
)
def test_a_skip_in_other_languages(project, path, before, after):
    project.step({path: before})
    assert [(it["kind"], it["severity"]) for it in project.step({path: after})["findings"]] == [
        ("test-weakened", "warning")
    ]


KOTLIN = "class ATest {{\n  {}@Test\n  fun `wraps a word`() {{\n    assertEquals(1, wrap(1))\n  }}\n}}\n"
RUBY = 'describe "wrap" do\n  it "wraps"{} do\n{}    expect(wrap(1)).to eq(1)\n  end\nend\n'
CSHARP = "class ATests {{\n  [{}]\n  public void Wraps() {{\n    Assert.Equal(1, Wrap(1));\n  }}\n}}\n"
SWIFT = "class ATests: XCTestCase {{\n  func testWraps() throws {{\n{}    XCTAssertEqual(wrap(1), 1)\n  }}\n}}\n"
PHP = "<?php\nclass ATest {{\n  function testWraps() {{\n    {}\n    wrap(1);\n  }}\n}}\n"
GTEST = "TEST(Wrap, {}Words) {{\n  EXPECT_EQ(1, wrap({}));\n}}\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("MyTest.kt", KOTLIN.format(""), KOTLIN.format("@Ignore "), ["warning"]),
        ("MyTest.java", JAVA.format(""), JAVA.format("").replace("assertEquals(1, wrap(1))", "wrap(1)"), ["warning"]),
        ("MyTest.java", JAVA.format(""), JAVA.format("").replace("assertE", "assumeTrue(UNIX);\nassertE"), ["note"]),
        ("a_spec.rb", RUBY.format("", ""), RUBY.format(", skip: true", ""), ["warning"]),
        ("a_spec.rb", RUBY.format("", ""), RUBY.format("", '    skip "later"\n'), ["warning"]),
        ("a_spec.rb", RUBY.format("", ""), RUBY.format("", '    skip "slow" if windows?\n'), ["note"]),
        ("a_spec.rb", RUBY.format("", ""), RUBY.format("", "    pending = 3\n"), []),
        ("MyTests.cs", CSHARP.format("Fact"), CSHARP.format('Fact(Skip = "later")'), ["warning"]),
        ("MyTests.cs", CSHARP.format("Test"), CSHARP.format('Test, Ignore("later")'), ["warning"]),
        ("MyTests.swift", SWIFT.format(""), SWIFT.format("    try XCTSkipIf(slow)\n"), ["note"]),
        ("MyTest.php", PHP.format("$this->expectException(E::class);"), PHP.format(""), ["warning"]),
        ("a_test.cc", GTEST.format("", "1"), GTEST.format("DISABLED_", "1"), ["warning"]),
        ("a.rs", RUST.format(""), RUST.format("#[cfg_attr(windows, ignore)]\n"), ["note"]),
        ("a.rs", RUST.format(""), RUST.format("#[should_panic]\n").replace("assert_eq!(wrap(1), 1)", "wrap(1)"), []),
        ("a.cc", "void app::Test::run() {\n  start(1, 2);\n}\nint n;\n", "int n;\n", []),
    ],
)
def test_skips_and_assertions_are_recognized_in_each_framework(project, path, before, after, expected):
    project.step({path: before})
    project.step({path: after})
    assert [it["severity"] for it in project.findings("test-weakened")] == expected

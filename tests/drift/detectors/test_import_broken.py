"""How broken references become findings. What counts as broken is tested in `source/test_broken_references.py`."""

TIDY = "def tidy(text):\n    return text.strip().lower()\n"
FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef basket():\n    return [1]\n"
USES = "def test_count(basket):\n    assert len(basket) == 1\n"


def errors(project):
    return [(it["kind"], it["message"]) for it in project.findings() if it["severity"] == "error"]


def test_a_rename_over_several_edits_resolves_with_the_last_importer(project):
    project.step({"a.py": "RATE = 1\n", "b.py": "from a import RATE\n", "c.py": "import a\nprint(a.RATE)\n"})
    project.step({"a.py": "TAX = 1\n"})
    message = "RATE was removed from a.py, but b.py:1 still imports it, and so does 1 more file"
    project.step({"b.py": "from a import TAX\n"})
    project.idle()
    assert errors(project) == [("import-broken", message)]
    project.step({"c.py": "import a\nprint(a.TAX)\n"})
    assert errors(project) == []


def test_a_renamed_file_is_one_finding_which_resolves_when_the_module_is_back_in_another_form(project):
    code = "export function tidy(text) {\n  return text.trim();\n}\nexport const n = 1;\n"
    project.step({"a.ts": code, "b.ts": 'import { tidy, n } from "./a";\n'})
    project.step({"a.ts": None, "c.ts": code})
    project.idle()
    assert errors(project) == [("import-broken", "a.ts was renamed to c.ts, but b.ts:1 still imports the old path")]
    project.step({"a/index.ts": 'export * from "../c";\n'})
    assert errors(project) == []


def test_a_moved_file_gets_one_finding_for_all_of_its_relative_imports(project):
    code = "from . import a\nfrom .b import N\nfrom . import M\n" + TIDY
    project.step({"p/__init__.py": "M = 1\n", "p/a.py": "\n", "p/b.py": "N = 1\n", "p/c.py": code})
    project.step({"p/c.py": None, "p/q/c.py": code})
    message = "p/c.py was moved to p/q/c.py, where line 1 no longer finds p/a.py"
    assert errors(project) == [("import-broken", message)]
    project.step({"p/q/c.py": code.replace("from .", "from ..")})
    assert errors(project) == []


def test_a_function_that_moved_is_lost_although_another_file_defines_it(project):
    project.step({"a.py": TIDY + "N = 1\n", "b.py": "from a import tidy\n"})
    project.step({"a.py": "N = 1\n", "c.py": TIDY})
    assert errors(project) == [("function-lost", "tidy was moved from a.py to c.py, but b.py:1 still imports it")]


def test_a_fixture_is_lost_only_to_the_tests_that_see_no_other(project):
    project.step({"conftest.py": FIXTURE, "x/test_a.py": USES, "y/test_b.py": USES, "test_c.py": FIXTURE + USES})
    project.step({"conftest.py": "import pytest\n", "x/conftest.py": FIXTURE})
    message = "basket was moved from conftest.py to x/conftest.py, but y/test_b.py:1 still requests it"
    assert errors(project) == [("function-lost", message)]
    project.step({"y/test_b.py": '@pytest.mark.parametrize("n, basket", CASES)\n' + USES})
    assert errors(project) == []


def test_a_fixture_that_overrode_a_plugins_is_only_a_note(project):
    project.step(
        {"conftest.py": FIXTURE.replace("basket", "event_loop"), "test_a.py": USES.replace("basket", "event_loop")}
    )
    project.step({"conftest.py": "import pytest\n"})
    assert [it["severity"] for it in project.findings("function-lost")] == ["note"]

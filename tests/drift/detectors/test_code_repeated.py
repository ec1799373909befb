"""Copies, and similar code that is not a copy."""

import pytest

from tests.samples import MERGE, PARSE_RATE, WRAP

RENAMED = WRAP.replace("wrap_words", "fill").replace("row", "line").replace("width", "most")
FIELDS = "".join(f"    field_{n} = Column(String({n}), nullable=False)\n" for n in range(9))
GETTERS = "".join(f"    def get_{n}(self, key):\n        return self.data[{n}].get(key, None)\n\n" for n in range(6))
TABLE = "PRICES = [\n" + "".join(f'    ("item {n}", {n}, {n}.5, None),\n' for n in range(12)) + "]\n"
HEADER = "".join(f"# Licence, line {n}: use it as you like, with no warranty at all.\n" for n in range(9))
IMPORTS = "".join(f"from package.part_{n} import first_{n}, second_{n}, third_{n}\n" for n in range(9))
SETTERS = "def setup(self, a, b):\n" + "".join(f"    self.value_{n} = a.value_{n}\n" for n in range(9))


@pytest.mark.parametrize(
    "copy",
    [
        WRAP,
        RENAMED,
        RENAMED.replace("            line = word\n", "            log(word)\n            line = word\n"),
        RENAMED.replace("            line = word\n", ""),
        WRAP.replace("rows.append(row)", "rows.append(  # full\n                row,\n            )"),
    ],
)
def test_a_copy_is_found_and_names_both_places(project, copy):
    project.step({"a.py": WRAP, "b.py": MERGE})
    (found,) = project.step({"b.py": MERGE + copy})["findings"]
    assert (found["kind"], found["severity"]) == ("code-repeated", "warning")
    assert "b.py:11-" in found["message"] and "a.py:1-9" in found["message"]


@pytest.mark.parametrize("files", [{"a.py": WRAP + RENAMED}, {"a.py": WRAP, "b.py": RENAMED}])
def test_two_copies_in_one_step_are_one_finding(project, files):
    project.step({"keep.txt": "k\n"})
    assert [it["kind"] for it in project.step(files)["findings"]] == ["code-repeated"]


@pytest.mark.parametrize("shared", ["class A:\n" + FIELDS, "class A:\n" + GETTERS, TABLE, HEADER + IMPORTS, SETTERS])
def test_declarations_tables_imports_and_comments_do_not_count(project, shared):
    project.step({"a.py": shared + "\n\n" + WRAP})
    assert project.step({"b.py": shared + "\n\n" + MERGE})["findings"] == []


def test_an_old_copy_stays_old_when_it_is_moved_renamed_or_reformatted(project):
    project.step({"a.py": WRAP, "b.py": WRAP + MERGE, "c.py": PARSE_RATE})
    project.step({"b.py": RENAMED + MERGE})
    project.step({"b.py": MERGE, "c.py": PARSE_RATE + RENAMED})
    project.step({"c.py": PARSE_RATE + RENAMED.replace("    ", "\t")})
    assert project.findings(state=None) == []


def test_the_finding_stays_open_when_the_copy_moves_and_resolves_when_either_goes(project):
    project.step({"a.py": WRAP + PARSE_RATE, "b.py": MERGE})
    project.step({"b.py": MERGE + RENAMED})
    project.step({"b.py": None, "c.py": MERGE + RENAMED})
    assert project.alarms() == ["code-repeated"]
    project.step({"a.py": PARSE_RATE})
    assert project.alarms() == []


@pytest.mark.parametrize("path", ["tests/helpers.py", "pkg/testsuite/views.py", "wrap_test.py", "examples/wrap.py"])
def test_a_copy_in_tests_is_a_note(project, path):
    project.step({"a.py": WRAP})
    assert [it["severity"] for it in project.step({path: WRAP})["findings"]] == ["note"]


def test_code_that_is_only_like_a_test_is_no_copy(project):
    project.step({"tests/helpers.py": WRAP})
    assert project.step({"tests/more.py": WRAP})["findings"] == []
    assert project.step({"a.py": RENAMED + MERGE})["findings"] == []


@pytest.mark.parametrize(
    "old,new", [("term/size_linux.py", "term/size_windows.py"), ("migrations/0001_a.py", "migrations/0002_b.py")]
)
def test_platform_twins_and_migrations_are_no_copies(project, old, new):
    project.step({old: WRAP})
    assert project.step({new: WRAP})["findings"] == []


def test_the_same_shape_with_other_calls_is_no_copy(project):
    def function(*calls):
        body = "".join(f"    item = item.{it}(key, 1)\n    if not item:\n        return None, key\n" for it in calls)
        return f"def find_{calls[0]}(item, key):\n{body}    return item, key\n"

    project.step({"a.py": function("shelf", "row", "book")})
    assert project.step({"b.py": function("floor", "room", "desk")})["findings"] == []
    assert project.step({"c.py": function("shelf", "row", "book")})["findings"]


@pytest.mark.parametrize("originals,severities", [(1, ["warning"]), (3, [])])
def test_a_fragment_that_the_project_already_repeats_is_a_convention(project, originals, severities):
    first, second, *ends = (it.partition("\n")[2] for it in (PARSE_RATE, MERGE, WRAP, SETTERS))
    fragment = first.rpartition("    return")[0] + second.rpartition("    return")[0]
    project.step({f"old{n}.py": f"def old(text):\n{fragment}{ends[0]}" for n in range(originals)})
    found = project.step({"new.py": f"def new(text):\n{fragment}{ends[1]}"})["findings"]
    assert [it["severity"] for it in found] == severities


def test_a_short_method_that_another_class_has_too_is_a_note(project):
    method = "".join(f"    {line}\n" for line in WRAP.splitlines())
    project.step({"a.py": f"class Plain:\n{method}"})
    assert [it["severity"] for it in project.step({"b.py": f"class Rich:\n{method}"})["findings"]] == ["note"]


def test_a_move_resolves_its_finding_although_the_same_code_is_there_a_third_time(project):
    project.step({"a.py": WRAP + RENAMED})
    project.step({"b.py": WRAP})
    assert project.alarms() == ["code-repeated"]
    project.step({"a.py": RENAMED})
    assert project.alarms() == []


def test_parallel_parts_of_a_new_file_are_a_note(project):
    first, second, *ends = (it.partition("\n")[2] for it in (PARSE_RATE, MERGE, WRAP, SETTERS))
    fragment = first.rpartition("    return")[0] + second.rpartition("    return")[0]
    project.step({"keep.txt": "k\n"})
    step = project.step({"new.py": "".join(f"def f{n}(text):\n{fragment}{end}\n" for n, end in enumerate(ends))})
    assert [it["severity"] for it in step["findings"]] == ["note"]


def test_exact_runs_count_in_other_text_but_not_where_a_manual_quotes_them(project):
    rules = "".join(f"grant select, insert on table_{n} to reader_{n};\n" for n in range(8))
    project.step({"a.sql": "-- rights\n" + rules})
    (found,) = project.step({"b.sql": "begin;\n" + rules, "manual.md": "Run:\n\n" + rules})["findings"]
    assert (found["confidence"], found["message"]) == ("low", "b.sql:2-9 repeats a.sql:2-9")


def test_the_end_of_one_function_and_the_start_of_the_next_are_not_a_copy(project):
    end = "    page = render(name, user.id, now())\n    log(page.size, name)\n    return respond(200, page)\n\n\n"
    start = "def post(request):\n    name = request.form.get('name')\n    user = find(request.user, name)\n"
    first, second = (text.rpartition("    return")[0] for text in (WRAP, MERGE))
    project.step({"a.py": first + end + start + second.partition("\n")[2]})
    own = PARSE_RATE.partition("    if percent")[0]
    step = project.step({"b.py": own + end + start + "    for key in user:\n        yield key\n    del user\n"})
    assert step["findings"] == []

"""Functions that are removed, written again or reverted."""

import pytest

from tests.samples import MERGE, PARSE_RATE, WRAP

REIMPLEMENTED = """def parse_rate(text):
    number = text.strip().rstrip("%")
    if not number:
        raise ValueError("not a rate: " + text)
    return round(float(number) / 100, 4)
"""
RULES = "".join(f"grant select on table_{n} to reader_{n} with grant option;\n" for n in range(8))


def remove_then_write(project, rewritten):
    project.step({"a.py": PARSE_RATE + WRAP, "b.py": MERGE})
    project.step({"a.py": WRAP})
    project.idle()
    return project.step({"b.py": MERGE + rewritten})["findings"]


@pytest.mark.parametrize(
    "rewritten", [PARSE_RATE, REIMPLEMENTED, PARSE_RATE.replace("parse_rate", "to_share").replace("number", "digits")]
)
def test_a_removed_function_that_comes_back(project, rewritten):
    (found,) = remove_then_write(project, rewritten)
    assert (found["kind"], found["path"], found["related_steps"]) == ("function-rewritten", "b.py", [2])


def test_the_same_name_for_other_work_is_not_a_rewrite(project):
    assert remove_then_write(project, "def parse_rate(link):\n    return link.stats[-1].packets // link.uptime\n") == []


def test_removing_what_a_step_added_is_a_note_until_it_is_back(project):
    project.step({"a.py": WRAP + PARSE_RATE})
    project.step({"a.py": WRAP + PARSE_RATE + MERGE})
    (found,) = project.step({"a.py": WRAP + "LIMIT = 1\n"})["findings"]
    assert (found["kind"], found["function"]) == ("work-deleted", "merge_spans")
    project.follow(found["command"])
    assert MERGE.strip() in project.read("a.py")
    assert project.findings() == []


def test_a_function_removed_while_the_file_was_broken_is_reported_once_it_parses(project):
    project.step({"keep.txt": "k\n"})
    project.step({"a.py": WRAP + PARSE_RATE + MERGE})
    assert project.step({"a.py": WRAP.replace("strip()", "strip(") + PARSE_RATE})["findings"] == []
    project.step({"a.py": WRAP + PARSE_RATE + "LIMIT = 1\n"})
    assert [it["function"] for it in project.findings()] == ["merge_spans"]


def test_functions_are_followed_in_a_file_that_the_grammar_never_accepts(project):
    invalid = "x = 1 $ 2\n\n\n"
    project.step({"a.py": invalid + WRAP})
    project.step({"a.py": invalid + WRAP + MERGE})
    project.step({"a.py": invalid + WRAP + "LIMIT = 1\n"})
    assert [it["function"] for it in project.findings("work-deleted")] == ["merge_spans"]


def test_a_run_of_lines_stands_in_for_a_function_in_other_text(project):
    project.step({"a.sql": "begin;\n" + RULES, "b.sql": "begin;\n"})
    project.step({"a.sql": "begin;\n"})
    project.idle()
    (found,) = project.step({"b.sql": "begin;\n" + RULES})["findings"]
    assert (found["kind"], found["confidence"], found["related_steps"]) == ("function-rewritten", "low", [2])


@pytest.mark.parametrize(
    ("edited", "severity"),
    [(WRAP.replace(">=", ">"), "warning"), (WRAP.replace("    for word", "    print(words)\n    for word"), "note")],
)
def test_a_function_is_reverted_while_its_file_is_not(project, edited, severity):
    project.step({"a.py": WRAP})
    project.step({"a.py": edited + MERGE})
    project.step({"a.py": MERGE, "b.py": edited})
    (found,) = project.step({"b.py": WRAP + PARSE_RATE})["findings"]
    assert (found["kind"], found["severity"], found["related_steps"]) == ("function-reverted", severity, [1, 2])


def test_a_reverted_file_raises_nothing_for_its_functions(project):
    for version in (WRAP + MERGE, WRAP.replace(">=", ">"), WRAP + MERGE):
        project.step({"a.py": version})
    assert [it["kind"] for it in project.findings()] == ["file-reverted"]

"""Pivots, changes between sessions, repeated requests and plan items ticked without work."""

import pytest

from tests.samples import PARSE_RATE, WRAP


def text(word, count):
    return "".join(f"{word} line {n}\n" for n in range(count))


def at(hour, request=None, task=None):
    return (
        "--at",
        f"2026-03-01T{hour}:00Z",
        *(("--request", request) if request else ()),
        *(("--task", task) if task else ()),
    )


def test_growth_and_reformatting_are_not_a_pivot(project):
    project.step({"a.txt": text("old", 300)})
    project.step({"a.txt": text("  old ", 300), "b.txt": text("new", 900)})
    assert project.findings() == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_large_move_in_two_steps_is_not_a_pivot(project, order):
    project.step({"a.txt": text("old", 300), "keep.txt": "k\n"})
    for files in [{"a.txt": None}, {"b.txt": text("old", 300)}][::order]:
        project.step(files)
    assert project.findings() == []


def test_dropping_half_of_the_sessions_work_is_a_pivot_in_a_large_project(project):
    project.step({"big.txt": text("settled", 5000)})
    project.step({"a.txt": text("first try", 150)})
    (found,) = project.step({"a.txt": text("second go", 120)})["findings"]
    assert found["kind"] == "pivot" and "100% of what this session had added" in found["message"]
    project.ctl("restore", "--step", 2)
    assert project.findings() == []


def test_changes_before_a_request_are_outside_the_session(project):
    project.step({"a.py": WRAP, "b.txt": "1\n"}, *at("10:00"))
    findings = project.step({"a.py": None, "b.txt": "2\n"}, *at("12:00", "Go on"))["findings"]
    assert [(it["kind"], it["path"], it["severity"]) for it in findings] == [
        ("changed-between-sessions", "a.py", "warning"),
        ("changed-between-sessions", "b.txt", "note"),
    ]
    assert project.json("log")["steps"][-1]["cause"] == "outside"


def test_changes_are_not_between_sessions_while_another_session_runs(project):
    project.step({"a.py": WRAP, "b.txt": "1\n"}, *at("10:00", task="one"))
    project.step({"b.txt": "2\n"}, *at("10:05", "Go on", task="two"))
    assert project.findings() == []


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Cache the exchange rates in Redis", "please cache exchange rates with redis", ["request-repeated"]),
        ("Cache the exchange rates in Redis", "Show the exchange rates on the invoice page", []),
        ("Fix the login bug", "fix the login bug", ["request-repeated"]),
        ("Continue where you left off", "continue where you left off", []),
        ("Run the tests and fix the errors", "run the tests and fix the errors", []),
    ],
)
def test_a_repeated_request_is_reported_even_if_no_file_changed(project, first, second, expected):
    project.step({"a.txt": "1\n"}, *at("10:00", first))
    assert [it["kind"] for it in project.step({}, *at("12:00", second))["findings"]] == expected
    assert project.step({}, *at("12:01"))["findings"] == []


def test_a_tick_without_work_is_reported_until_the_work_is_done(project):
    project.step({"todo.md": "1. [ ] Send the reminder mail\r\n```\r\n- [ ] not an item\r\n```\r\n"})
    (found,) = project.step({"todo.md": "1. [X] Send the reminder mail\r\n```\r\n- [x] not an item\r\n```\r\n"})[
        "findings"
    ]
    assert found["kind"] == "plan-ticked-empty" and "reminder" in found["message"]
    project.step({"mail.py": "def send_reminder(user):\n    return user.mail\n"})
    assert project.findings() == []


def test_ticking_late_is_fine_when_earlier_work_matches(project):
    plan = "- [{}] Wrap long words\n- [{}] Parse the rate\n"
    project.step({"PLAN.md": plan.format(" ", " ")})
    project.step({"a.py": WRAP + PARSE_RATE})
    project.step({"PLAN.md": plan.format("x", " ")})
    project.step({"PLAN.md": plan.format("x", "x")})
    assert project.findings(state=None) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_plan_is_read_however_it_was_saved(project, encoding):
    for box in " x":
        project.step({"TASKS.md": f"* [{box}] Open the café\r\n".encode(encoding)})
    (found,) = project.findings()
    assert "Open the café" in found["message"]


def test_unticking_the_item_resolves_the_finding(project):
    for box in " x ":
        project.step({"PLAN.md": f"- [{box}] Send the reminder mail\n"})
    assert project.alarms() == []


def test_new_comments_are_not_a_pivot(project):
    for word in ("old", "new"):
        project.step({"a.py": text(f"# {word}", 150) + WRAP})
    assert project.findings() == []

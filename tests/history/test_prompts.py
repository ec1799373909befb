"""Listing prompts, and showing one in full."""

import re

import pytest

from tests.hooked import Agent
from tests.samples import PARSE_RATE

RATE = "def rate(order):\n    return order.total * {}\n"


@pytest.fixture
def asked(project):
    """Four prompts on three days. The second changes nothing, and the last renames a file."""
    project.write({"src/a.py": RATE.format(1)})
    for day, text, files in (
        (1, "Raise the rate", {"src/a.py": RATE.format(2)}),
        (2, "Explain the\nRATE", {}),
        (2, "Write the docs", {"docs/a.md": "Rates\nare doubled.\n", "12": "twelve\n"}),
        (3, "Rename it", {"src/a.py": None, "src/b.py": RATE.format(2)}),
    ):
        at = ("--at", f"2020-01-0{day}T10:00:00Z")
        project.step({}, "--request", text, *at)
        project.step(files, "--cost", day, *at)
    return project


def numbers(project, *options, **more):
    return [it["prompt"] for it in project.json("prompts", *options, **more)["prompts"]]


def without_times(text):
    return re.sub(r"\d{4}-\d\d-\d\d", "DAY", re.sub(r"\d\d:\d\d", "HH:MM", text)).splitlines()


def test_the_list_has_a_line_for_each_prompt_under_its_day_and_session(asked):
    assert without_times(asked.text("prompts", env={"COLUMNS": "57"})) == [
        "DAY · session 1",
        "  1  HH:MM  Raise the r…   1 file  +1 -1  no check  $1.00",
        "DAY · session 2",
        "  2  HH:MM  Explain the RATE                        $2.00",
        "  3  HH:MM  Write the d…  2 files  +3 -0  no check  $2.00",
        "DAY · session 3",
        "  4  HH:MM  Rename it      1 file  +0 -0  no check  $3.00",
        "4 prompts · 4 files, +4 -1 · $8.00",
    ]


def test_the_filters_combine(asked):
    assert numbers(asked) == [1, 2, 3, 4]
    assert numbers(asked, "-n", 2) == [3, 4]
    assert numbers(asked, "--since", "2020-01-02T00:00:00Z") == [2, 3, 4]
    assert numbers(asked, "--session", 2) == [2, 3]
    assert numbers(asked, "--grep", "The rate") == [1, 2]
    assert numbers(asked, "--grep", "the rate", "-n", 1) == [2]
    assert numbers(asked, "--grep", "the", "--session", 2, "docs") == [3]
    assert "There are earlier ones" in asked.text("prompts", "-n", 3)
    assert "There are earlier ones" not in asked.text("prompts", "-n", 4)
    assert asked.text("prompts", "--grep", ".*") == "No prompt matches.\n"
    asked.step({}, "--request", "Just now")
    assert numbers(asked, "--since", "2h") == numbers(asked, "--since", "yesterday") == [5]


def test_a_path_is_followed_through_renames(asked):
    assert numbers(asked, "src/b.py") == numbers(asked, "b.py", cwd="src") == numbers(asked, "src") == [1, 4]
    assert numbers(asked, "./12") == [3]
    assert numbers(asked, ".") == [1, 3, 4]
    assert numbers(asked, "src/b.py", "--grep", "raise") == [1]
    asked.step({"src/b.py": None, "src/c.py": RATE.format(2)}, "--actor", "user")
    assert numbers(asked, "src/c.py") == [1, 4]


def test_only_the_latest_twenty_are_listed_unless_more_are_asked_for(project):
    for number in range(22):
        project.step({}, "--request", f"Request {number}")
    assert numbers(project) == list(range(3, 23))
    assert numbers(project, "--since", "1h") == numbers(project, "-n", 50) == list(range(1, 23))


def test_last_counts_the_prompts_that_changed_files(asked):
    asked.step({}, "--request", "Try something")
    asked.step({"scratch": "1"})
    asked.step({"scratch": None})
    names = ("last", "last~", "last~1", "last~2")
    assert [asked.json("prompts", it)["prompt"]["prompt"] for it in names] == [4, 3, 3, 1]
    assert "only 3 prompts changed files" in asked.error("prompts", "last~3")
    assert "Its edits cancel out." in asked.text("prompts", 5)
    assert "It changed no file." in asked.text("prompts", 2)


def test_a_mistake_is_named(asked):
    for command in ("prompts", "diff --prompt", "undo --prompt", "drift --prompt", "drift tree --prompt"):
        assert "There is no prompt 9: the prompts run from 1 to 4" in asked.error(*command.split(), 9)
    assert "'p3' names no prompt" in asked.error("diff", "--prompt", "p3", status=2)
    assert "No step holds b.py" in asked.error("prompts", "b.py")
    assert "There is no session 9" in asked.error("prompts", "--session", 9)
    assert "is not a time such as today" in asked.error("prompts", "--since", "soon", status=2)
    assert "cannot be given with one prompt" in asked.error("prompts", 1, "-n", 1, status=2)


def test_a_project_without_prompts_says_what_records_them(project):
    project.step({"a": "1"})
    assert numbers(project) == []
    for text in (project.text("prompts"), project.error("prompts", 1), project.error("undo", "--prompt", "last")):
        assert "`snapshot --request`" in text


def test_one_prompt_in_full(project):
    project.write({"a.py": RATE.format(1)})
    agent = Agent(project).prompt("Raise the rate.\n  Keep it simple, and leave the other files as they are.")
    agent.end(agent.begin({"file_path": str(project.root / "a.py")}, "Read")[0])
    agent.run("./raise 2", files={"a.py": RATE.format(2)})
    agent.run("pytest -q", "1 failed in 0.1s", status=1)
    agent.run("./raise 3", files={"a.py": RATE.format(3), "logo.png": b"\0\1"})
    agent.run("pytest -q", "1 passed in 0.1s")
    agent.stop("The rate is 3.")

    assert without_times(project.text("prompts", 1, env={"COLUMNS": "40"})) == [
        "Prompt 1 · DAY HH:MM · claude-code · session 1",
        "  Raise the rate.",
        "    Keep it simple, and leave the other",
        "    files as they are.",
        "",
        "Calls",
        "  ok    Read a.py",
        "  ok    ./raise 2                 step 2",
        "  fail  pytest -q",
        "  ok    ./raise 3                 step 3",
        "  pass  pytest -q",
        "",
        "Changes, in steps 2, 3",
        "        +1 -1  a.py",
        "                 modified rate",
        "       binary  logo.png",
        "",
        "Checks",
        "  pass     pytest -q",
        "",
        "The agent said",
        "  The rate is 3.",
        "",
        "Diff      driftctl diff --prompt 1",
        "Undo      driftctl undo --prompt 1",
    ]


def test_a_build_that_passed_does_not_hide_tests_that_failed_before_it(project):
    project.write({"a.py": "A = 0\n"})
    agent = Agent(project).prompt()
    agent.run("pytest -q", "1 failed in 0.1s", status=1)
    agent.edit({"a.py": "A = 1\n"})
    agent.run("make")

    expected = "Checks\n  fail     pytest -q  (at step 1, before later edits)\n  pass     make\n"
    assert expected in project.text("prompts", 1)


def test_many_notes_are_counted_and_warnings_are_shown(project):
    project.write({"GOAL.md": "# Raise the rate\n\n## Scope\n- a.py\n", "a.py": PARSE_RATE})
    project.step({}, "--request", "Raise the rate")
    for number in range(3):
        project.step({f"other{number}.py": f"N = {number}\n"})
    project.step({"a.py": "# ... rest of the code unchanged ...\n"})

    text = project.text("prompts", 1)
    assert "warning  step 5" in text
    assert "3 notes: out-of-scope\n         driftctl drift --all --prompt 1\n" in text
    assert "! 1 warning: " in project.text("prompts")


def test_the_list_says_whether_the_last_edit_was_checked(project):
    project.write({"a.py": "A = 0\n"})
    agent = Agent(project).prompt("fixed")
    agent.run("pytest -q", "1 failed in 0.1s", status=1)
    agent.edit({"a.py": "A = 1\n"})
    agent.run("pytest -q", "1 passed in 0.1s", files={"results.xml": "<passed/>\n"})
    agent.edit({"README.md": "It is fixed.\n"})
    agent.prompt("half").edit({"a.py": "A = 2\n"})
    agent.run("pytest -q", "1 failed in 0.1s", status=1)
    agent.run("make")
    agent.prompt("early").run("pytest -q", "1 passed in 0.1s")
    agent.edit({"a.py": "A = 3\n"})
    agent.prompt("never").edit({"a.py": "A = 4\n"})

    rows = project.text("prompts").splitlines()[1:5]
    assert [it.split("-1")[-1].strip() for it in rows] == ["✓ passed", "✗ failed", "outdated", "no check"]
    assert "before later edits" in project.text("prompts", 3)


def test_the_log_groups_steps_under_their_prompts(project):
    project.write({"a": "0\n"})
    agent = Agent(project).prompt("Change a")
    agent.run("./write a", files={"a": "1\n2\n"})
    project.write({"notes": "mine\n"})
    agent.prompt("Remove a").run("rm a", files={"a": None})
    call, _ = agent.begin({"file_path": str(project.root / "b")}, "Write")
    project.write({"b": "1\n"})
    agent.end(call)

    assert without_times(project.text("log"))[3:] == [
        "Prompt 1  Change a",
        "  2  DAY HH:MM  edit  agent  +2 -1",
        "     ./write a",
        "     M a",
        "No prompt",
        "  3  DAY HH:MM  edit  user  +1 -0",
        "     A notes",
        "Prompt 2  Remove a",
        "  4  DAY HH:MM  edit  agent  +0 -2",
        "     rm a",
        "     D a",
        "  5  DAY HH:MM  edit  agent  +1 -0  Write",
        "     A b",
    ]


def test_what_people_and_agents_wrote_stays_text_and_fits_the_width(project):
    text = "\x1b[2J[bold]幅の広い文字\r\n" * 20
    project.write({"a": "0"})
    agent = Agent(project).prompt(text)
    agent.run(f"./write '{text}'", files={"a": "1"})
    agent.stop(text)

    for command in ("prompts", "prompts 1", "log"):
        shown = project.text(*command.split(), env={"COLUMNS": "80"})
        assert "[bold]幅" in shown
        assert not {"\x1b", "\r"} & set(shown)
        assert max(len(it) + sum(char > "\u3000" for char in it) for it in shown.splitlines()) <= 80

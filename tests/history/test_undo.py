import pytest

from driftctl.model.steps import REGULAR, Change, Entry, State
from driftctl.source.editing.revert_steps import PastStep, compute_revert
from tests.samples import MERGE, PARSE_RATE, WRAP

EDITED = PARSE_RATE.replace("4)", "2)")


@pytest.mark.parametrize(
    ("first", "second", "third", "expected"),
    [
        (PARSE_RATE, EDITED, EDITED + WRAP, PARSE_RATE + WRAP),
        (PARSE_RATE, PARSE_RATE + WRAP, PARSE_RATE + WRAP + MERGE, PARSE_RATE + MERGE),
        (PARSE_RATE, PARSE_RATE + WRAP, PARSE_RATE + MERGE + WRAP, PARSE_RATE + MERGE),
        (PARSE_RATE + WRAP, PARSE_RATE, PARSE_RATE + MERGE, PARSE_RATE + WRAP + MERGE),
        ("a = 1\nb = 1\n", "a = 2\nb = 1\n", "a = 2\nb = 2\n", "a = 1\nb = 2\n"),
        ("a = 1", "a = 2", "a = 2\r\nb = 2", "a = 1\r\nb = 2"),
    ],
)
def test_later_work_is_kept_even_right_beside_the_step(project, first, second, third, expected):
    for content in (first, second, third):
        project.step({"a.py": content})

    project.ctl("undo", 2)

    assert project.read("a.py") == expected


@pytest.mark.parametrize(
    ("first", "second", "third"),
    [
        ("a = 1\n", "a = 2\n", "a = 3\n"),
        ("a = 1\nb = 1\n", "a = 1\n", "a = 1\nb = 2\n"),
        (
            "def f():\n    a()\n",
            "def f():\n    a()\ndef g():\n    b()\n",
            "def f():\n    a()\ndef g():\n    b()\n    c()\n",
        ),
        (WRAP + PARSE_RATE, PARSE_RATE, PARSE_RATE + WRAP),
        (b"\0a\n\n\nb", b"\0c\n\n\nb", b"\0c\n\n\nd"),
    ],
)
def test_a_conflict_names_the_file_and_changes_nothing(project, first, second, third):
    project.step({"a.py": first})
    project.step({"a.py": second, "new.txt": "new\n"})
    project.step({"a.py": third})

    assert "a.py" in project.error("undo", 2)
    assert project.read("new.txt") == "new\n"
    assert len(project.json("log")["steps"]) == 3


def test_additions_deletions_renames_and_modes_are_taken_back(project):
    project.write({"private.bin": b"\0\1", "old.py": WRAP, "run.sh": "true\n"})
    (project.root / "private.bin").chmod(0o600)
    project.step()
    (project.root / "run.sh").chmod(0o755)
    project.step({"private.bin": None, "old.py": None, "new.py": WRAP, "added.txt": "x\n"})
    project.write({"new.py": WRAP + "x = 1\n", "other.txt": "mine\n"})

    assert "Would undo step 2" in project.text("undo", "--dry-run")
    project.ctl("undo")

    assert project.stored() == {"private.bin", "old.py", "run.sh", "other.txt"}
    assert project.read("old.py") == WRAP + "x = 1\n"
    assert (project.permissions("private.bin"), project.permissions("run.sh") & 0o111) == (0o600, 0)


def test_a_file_is_followed_to_its_later_name_and_the_undo_can_be_undone(project):
    project.step({"a.py": PARSE_RATE})
    project.step({"a.py": EDITED})
    project.step({"a.py": None, "b.py": EDITED})

    project.ctl("undo", 2)
    assert (project.stored(), project.read("b.py")) == ({"b.py"}, PARSE_RATE)
    project.ctl("undo")
    assert project.read("b.py") == EDITED


def test_a_file_that_only_stopped_being_ignored_is_kept(project):
    project.step({"notes.log": "mine\n"})
    project.step({".driftignore": "*.log\n"})
    project.step({".driftignore": "", "notes.log": "more\n"})

    assert "notes.log was not stored before step 3" in project.error("undo")
    assert project.read("notes.log") == "more\n"


def test_the_baseline_cannot_be_undone(project):
    project.step({"a.py": WRAP})

    assert "baseline" in project.error("undo")


def test_several_steps_are_taken_back_in_one_go():
    one, two, three, four = (Entry(text, REGULAR) for text in ("a\nb\n", "A\nb\n", "A\nB\n", "AA\nB\n"))
    history = [
        PastStep(2, [Change("x", "x", one, two), Change("new", "new", None, one)], is_reverted=True),
        PastStep(3, [Change("y", "x", two, three)]),
        PastStep(4, [Change("y", "y", three, four), Change("new", "new", one, two)], is_reverted=True),
    ]

    result = compute_revert(State({"y": four, "new": two}, {}, {}, 0o22), history, str.encode, bytes.decode)

    assert (result.changed, result.conflicts) == ({"new": None, "y": Entry("a\nB\n", REGULAR)}, {})

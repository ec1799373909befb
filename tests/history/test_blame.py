import pytest

from tests.samples import MERGE, PARSE_RATE, WRAP


def blamed(project, path, *options, key="step"):
    """Return a value for each line that is not blank."""
    return [it[key] for it in project.json("blame", path, *options)["lines"] if it["text"].strip()]


def test_each_line_names_its_step_prompt_and_actor(project):
    project.step({"a.py": "OLD = 1\n"}, "--request", "Add the limits")
    project.step({"a.py": "OLD = 1\nLIMIT = 2\n"}, "--actor", "robot")
    project.step({"a.py": "OLD = 1\nLIMIT = 2\nMINE = 3\n"}, "--actor", "user")
    project.write({"a.py": "import os\nOLD = 1\nLIMIT = 2\nMINE = 3\n"})

    assert [tuple(it.values()) for it in project.json("blame", "a.py")["lines"]] == [
        (1, "import os", None, None, None),
        (2, "OLD = 1", 1, None, None),
        (3, "LIMIT = 2", 2, 1, "robot"),
        (4, "MINE = 3", 3, None, "user"),
    ]
    assert project.text("blame", "a.py").splitlines() == [
        "step  by",
        "   -  unrecorded  1  import os",
        "   1  baseline    2  OLD = 1",
        "   2  prompt 1    3  LIMIT = 2",
        "   3  user        4  MINE = 3",
        "",
        "prompt 1  Add the limits  (robot)",
    ]
    for lines, expected in {"2,3": [2, 3], "3": [3, 4], ",1": [1], "2,+1": [2], "4,99": [4]}.items():
        assert blamed(project, "a.py", "-L", lines, key="line") == expected


def test_lines_keep_their_step_through_a_move_a_rename_and_a_formatter(project):
    project.step({"a.py": PARSE_RATE, "b.py": MERGE})
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"a.py": PARSE_RATE, "b.py": MERGE + WRAP})
    project.step({"b.py": None, "c.py": MERGE + WRAP})
    wrapped = WRAP.replace("(words, width=72)", "(\n    words,\n    width=72,\n)")
    project.step({"c.py": (MERGE + wrapped).replace("    ", "\t").replace('"', "'").replace("\n", "\r\n")})

    assert blamed(project, "c.py") == [1] * 8 + [2] * 12


def test_code_that_moves_to_two_files_keeps_its_step_in_both(project):
    project.step({"a.py": MERGE, "b.py": "", "c.py": ""})
    project.step({"a.py": MERGE + WRAP})
    project.step({"a.py": MERGE, "b.py": WRAP, "c.py": WRAP})

    assert set(blamed(project, "b.py")) == set(blamed(project, "c.py")) == {2}


def test_what_both_halves_of_a_split_file_have_keeps_its_step(project):
    project.step({"a.py": "import os\n" + MERGE + WRAP})
    project.step({"a.py": "import os\n" + MERGE, "b.py": "import os\n" + WRAP})

    assert set(blamed(project, "b.py")) == {1}


@pytest.mark.parametrize("copy_first", [True, False])
def test_a_move_may_take_several_steps(project, copy_first):
    halves = [{"b.py": WRAP}, {"a.py": MERGE}]
    project.step({"a.py": MERGE})
    project.step({"a.py": MERGE + WRAP})
    project.step(halves[not copy_first])
    project.idle(4)
    project.step(halves[copy_first])

    assert set(blamed(project, "b.py")) == {2}


def test_a_restore_and_a_return_to_a_branch_give_lines_their_step_back(project):
    project.commit({"a.py": MERGE})
    project.step()
    project.git("switch", "-c", "other")
    project.step({"b.py": WRAP})
    project.step({"b.py": None})
    project.ctl("restore", "--step", 2, "b.py")
    project.commit({})
    for branch in ("main", "other"):
        project.git("switch", branch)
        project.step()

    assert set(blamed(project, "b.py")) == {2}


def test_lines_that_git_brought_belong_to_no_prompt(project):
    project.commit({"a.py": MERGE})
    project.git("switch", "-c", "other")
    project.commit({"a.py": MERGE + WRAP})
    project.git("switch", "main")
    project.step({}, "--request", "Merge the other branch")
    project.git("merge", "other")
    project.step()

    assert {(it["step"], it["prompt"], it["actor"]) for it in project.json("blame", "a.py")["lines"]} == {
        (1, None, None),
        (2, None, "git"),
    }


def test_a_lock_file_is_blamed_although_it_is_not_analyzed(project):
    for text in ("a 1\nb 1\n", "a 1\nb 2\n", "c 1\na 1\nb 2\n"):
        project.step({"yarn.lock": text})

    assert blamed(project, "yarn.lock") == [3, 1, 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_as_it_was_saved(project, encoding):
    lines = ["Le café est déjà fermé à cette heure.", "Il rouvre demain, très tôt."]
    project.step({"notes.txt": f"{lines[0]}\r\n".encode(encoding)})
    project.step({"notes.txt": "\r\n".join(lines).encode(encoding)})

    assert (blamed(project, "notes.txt", key="text"), blamed(project, "notes.txt")) == (lines, [1, 2])
    assert [(it["text"], it["first_step"]) for it in project.json("grep", "fermé à")["matches"]] == [(lines[0], 1)]


def test_what_cannot_be_blamed_is_explained(project):
    project.step({"src/a.py": "A = 1\n", "logo.png": b"\x89PNG\0\0\1", "gone.py": WRAP, "empty.py": ""})
    project.step({"gone.py": None})
    project.write({"new.py": "B = 1\n"})

    assert project.json("blame", "empty.py")["lines"] == []
    assert "is a binary file" in project.error("blame", "logo.png")
    assert "is a folder" in project.error("blame", "src")
    assert "not recorded yet" in project.error("blame", "new.py")
    assert "step 1" in project.error("blame", "gone.py")
    assert "has only 1 line" in project.error("blame", "src/a.py", "-L", "2,3", status=2)
    for lines in ("3,2", "0,1", "two"):
        assert "not a range of lines" in project.error("blame", "src/a.py", "-L", lines, status=2)

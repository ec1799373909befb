"""The patch of one prompt, and taking back a prompt or several steps."""

import pytest

from tests.sandbox import files_in


def text(**lines):
    """Return twenty lines, some of them replaced: text(l3="x")."""
    return "".join(f"{lines.get(f'l{n}', f'line {n}')}\n" for n in range(20))


def ask(project, request, *edits):
    project.step({}, "--request", request)
    for files in edits:
        project.step(files)


@pytest.fixture
def three(project):
    """Three prompts edit one file, and so does the user during the second."""
    project.commit({"a.txt": text(), "old.txt": "old\n"})
    ask(project, "First", {"a.txt": text(l0="first")})
    ask(project, "Second", {"a.txt": text(l0="first", l5="second"), "new.txt": "new\n", "old.txt": None})
    project.step({"a.txt": text(l0="first", l5="second", l10="mine"), "notes.txt": "mine\n"}, "--actor", "user")
    project.step({"a.txt": text(l0="first", l5="second", l10="mine", l14="second too"), "logo.png": b"\0\1"})
    ask(project, "Third", {"a.txt": text(l0="first", l5="second", l10="mine", l14="second too", l19="third")})
    return project


def test_its_patch_stages_exactly_its_work(three):
    three.git("apply", "--cached", stdin=three.ctl("diff", "--prompt", 2).stdout)

    assert three.git("show", ":a.txt").stdout.decode() == text(l5="second", l14="second too")
    assert three.git("ls-files").stdout.split() == [b"a.txt", b"logo.png", b"new.txt"]
    listed = three.json("prompts", 2)["prompt"]
    assert (listed["added"], listed["removed"]) == (3, 3)


def test_its_patch_can_be_limited_to_paths(three):
    assert three.text("diff", "--prompt", 2, "new.txt") == three.text("diff", 3, "--", "new.txt")
    assert "Prompt 2 did not change notes.txt" in three.error("diff", "--prompt", 2, "--", "notes.txt")


def test_a_patch_that_cannot_leave_out_another_edit_says_so(project):
    project.write({"a.txt": text()})
    ask(project, "First", {"a.txt": text(l0="first")})
    project.step({"a.txt": text(l0="first", l9="mine")}, "--actor", "user")
    project.step({"a.txt": text(l0="first", l9="mine, improved")})

    done = project.ctl("diff", "--prompt", 1)
    assert b"+mine, improved" in done.stdout
    assert b"The patch of a.txt includes other edits" in done.stderr


def test_undo_keeps_other_prompts_and_the_users_edits_and_can_be_undone(three):
    three.write({"unsaved.txt": "not yet recorded\n"})
    before = files_in(three.root)
    assert three.json("undo", "--prompt", 2, "--dry-run")["undone"] == [3, 5]
    assert files_in(three.root) == before

    assert "prompt 2" in three.text("undo", "--prompt", 2)
    assert three.read("a.txt") == text(l0="first", l10="mine", l19="third")
    assert {it.name for it in three.root.glob("*.*")} == {".git", "a.txt", "old.txt", "notes.txt", "unsaved.txt"}
    assert "Nothing to undo" in three.text("undo", "--prompt", 2)
    three.ctl("undo")
    assert files_in(three.root) == before


def test_undo_can_be_limited_to_paths(three):
    kept = three.read("a.txt")
    three.ctl("undo", "--prompt", 2, "old.txt", "logo.png")

    assert (three.read("a.txt"), three.read("new.txt"), three.read("old.txt")) == (kept, "new\n", "old\n")
    assert not (three.root / "logo.png").exists()
    assert "Prompt 2 did not change notes.txt" in three.error("undo", "--prompt", 2, "notes.txt")


@pytest.mark.parametrize("name", ["a.txt", "b.txt"])
def test_a_path_may_have_its_name_of_then_or_of_now(project, name):
    project.write({"a.txt": text()})
    ask(project, "Edit", {"a.txt": text(l0="first"), "other.txt": "other\n"})
    ask(project, "Rename", {"a.txt": None, "b.txt": text(l0="first")})
    project.ctl("undo", "--prompt", 1, name)

    assert files_in(project.root) == {"b.txt": (text().encode(), False), "other.txt": (b"other\n", False)}


def test_the_step_name_prompt_means_the_last_prompts_work(three):
    assert three.text("diff", "prompt") == three.text("diff", "--prompt", 3) == three.text("diff", "prompt", "last")
    assert three.json("undo", "prompt~1", "--dry-run")["undone"] == [3, 5]
    assert three.json("undo", "prompt", "--dry-run")["undone"] == [6]
    assert three.json("undo", "prompt..last", "--dry-run")["undone"] == [6]
    assert "one prompt at a time" in three.error("undo", "prompt", 2, status=2)


@pytest.mark.parametrize(
    ("later", "named", "advice"),
    [
        (("--task", "other"), "with step 4:", "driftctl diff 4"),
        (("--actor", "user"), "with step 4, your own edit:", "driftctl diff 4"),
        ((), "with prompt 3:", "driftctl undo --prompt 3"),
    ],
)
def test_a_conflict_changes_nothing_and_names_what_is_in_the_way(project, later, named, advice):
    project.write({"a.txt": text()})
    ask(project, "First", {"a.txt": text(l0="first"), "new.txt": "new\n"})
    ask(project, "Elsewhere", {"a.txt": text(l0="first", l9="second")})
    ask(project, "In the way")
    project.step({"a.txt": text(l0="third", l9="second")}, *later)
    ask(project, "Elsewhere again", {"a.txt": text(l0="third", l9="second", l19="fourth")})
    before = files_in(project.root)

    error = project.error("undo", "--prompt", 1)
    assert f"Prompt 1 cannot be undone, because of a conflict {named} a.txt" in error
    assert advice in error
    assert files_in(project.root) == before
    project.ctl("undo", 4)
    project.ctl("undo", "--prompt", 1)
    assert project.read("a.txt") == text(l9="second", l19="fourth")


def test_a_conflict_names_the_edit_and_not_the_undo_that_brought_it_back(project):
    names = ("a.txt", "b.txt")
    project.write(dict.fromkeys(names, text()))
    ask(project, "First", dict.fromkeys(names, text(l0="first")))
    ask(project, "Overwrite the user's edits")
    for name in names:
        project.step({name: text(l0="mine")}, "--actor", "user")
        project.step({name: text(l0="first")})
    ask(project, "Change one", {"a.txt": text(l0="third")})
    for number in (3, 2):
        project.ctl("undo", "--prompt", number)

    assert "conflict with step 5, your own edit" in project.error("undo", "--prompt", 1)


def test_a_conflict_with_unrecorded_edits_says_so(three):
    three.write({"new.txt": "mine now\n"})
    assert "conflict with edits that are not yet recorded: new.txt" in three.error("undo", "--prompt", 2)
    assert three.read("new.txt") == "mine now\n"


def test_undoing_every_prompt_from_the_last_gives_back_the_start(project):
    project.write({"a.txt": text(), "b.txt": "b\n"})
    start = files_in(project.root)
    ask(project, "Edit", {"a.txt": text(l0="1")}, {"a.txt": text(l0="2"), "c.txt": "c\n"})
    ask(project, "Rename", {"a.txt": None, "d/a.txt": text(l0="3")}, {"b.txt": None})
    ask(project, "Ask")
    ask(project, "Reuse the names", {"a.txt": "another\n", "b.txt": "another b\n", "c.txt": None})
    for number in (4, 3, 2, 1):
        project.ctl("undo", "--prompt", number)
    assert files_in(project.root) == start


def test_what_git_changed_in_the_same_step_stays(project):
    project.commit({"a.txt": "a\n"})
    project.git("switch", "-c", "other")
    project.commit({"theirs.txt": "theirs\n"})
    project.git("switch", "main")
    ask(project, "Merge and edit")
    project.git("merge", "other")
    project.step({"a.txt": "edited\n"})

    assert project.json("prompts", 1)["prompt"]["files"] == ["a.txt"]
    project.ctl("undo", "--prompt", 1)
    assert (project.read("a.txt"), project.read("theirs.txt")) == ("a\n", "theirs\n")


@pytest.fixture
def counting(project):
    """Each of the steps 1 to 6 adds a file with its number."""
    for number in range(1, 7):
        project.step({f"f{number}": f"{number}\n"})
    return project


@pytest.mark.parametrize(
    ("names", "undone"),
    [("5 2", [2, 5]), ("2-4", [2, 3, 4]), ("last~1..last", [5, 6]), ("2 4-5 5", [2, 4, 5])],
)
def test_several_steps_are_undone_as_one(counting, names, undone):
    assert counting.json("undo", *names.split())["undone"] == undone
    assert set(files_in(counting.root)) == {f"f{it}" for it in range(1, 7) if it not in undone}
    assert counting.json("status")["last_step"] == 7


def test_a_bad_range_changes_nothing_and_a_label_is_not_a_range(counting):
    assert "runs backwards" in counting.error("undo", "4-2", status=2)
    assert "There is no step 9" in counting.error("undo", 2, "5-9")
    assert "is the baseline" in counting.error("undo", "1-3")
    counting.step({"f3": "changed\n"}, "-m", "2-3")
    assert "conflict with step 7" in counting.error("undo", "2-4")
    assert len(files_in(counting.root)) == 6
    assert counting.json("undo", "2-3")["undone"] == [7]

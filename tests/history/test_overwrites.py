"""A restore says what it writes over, besides the agent's work, and keeps what belongs to a file."""

import os

import pytest
import xattr

from tests.hooked import start_agent


def warnings(project, *args):
    return project.ctl("restore", "--step", 1, *args).stderr.decode()


def test_an_agents_work_is_overwritten_in_silence_even_if_it_was_committed(project):
    project.commit({"a.py": "a = 1\n"})
    project.step()
    project.step({"a.py": "a = 2\n"}, "--actor", "agent")
    project.commit({})

    assert warnings(project) == ""


@pytest.mark.parametrize("recorded", [False, True])
def test_the_users_own_edits_are_named(project, recorded):
    project.step({"a.py": "a = 1\n", "NOTES.md": "notes\n"})
    project.step({"a.py": "a = 2\n"}, "--actor", "agent")
    project.write({"NOTES.md": "mine\n"})
    if recorded:
        project.step({}, "--actor", "user")

    assert "your own later edits to NOTES.md." in warnings(project, "--dry-run")
    assert "your own later edits to NOTES.md. Step 3 holds them." in warnings(project)
    assert project.show(3, "NOTES.md") == b"mine\n"


def test_an_edit_between_two_prompts_is_the_users(project):
    project.write({"NOTES.md": "notes\n"})
    agent = start_agent(project)
    project.write({"NOTES.md": "mine\n"})
    agent.prompt("next")

    assert project.json("restore", "--step", 1)["own_edits"] == ["NOTES.md"]


def test_a_file_that_is_named_needs_no_warning(project):
    project.step({"NOTES.md": "notes\n"})
    project.write({"NOTES.md": "mine\n"})

    assert warnings(project, "NOTES.md") == ""


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize(("first", "second"), [("main", "release"), ("release", "main")])
def test_a_branch_switch_is_pointed_out(project, first, second, recorded):
    project.commit({"a.py": "a = 1\n"})
    project.git("branch", "release")
    project.commit({"a.py": "a = 2\n"})
    project.git("switch", first)
    project.step()
    project.git("switch", second)
    if recorded:
        project.step()

    text = warnings(project)

    assert "HEAD has moved since step 1" in text and f"on the branch {second}" in text
    assert "your own" not in text


def test_extended_attributes_are_kept(project):
    project.step({"a.py": "a = 1\n", "b.py": "b = 1\n"})
    try:
        for name in ("a.py", "b.py"):
            xattr.setxattr(project.root / name, "user.tag", name.encode())
    except OSError:
        pytest.skip("This file system has no extended attributes.")
    os.rename(project.root / "b.py", project.root / "c.py")
    project.step({"a.py": "a = 2\n"})

    project.ctl("restore", "--step", 1, "--delete")

    assert [xattr.getxattr(project.root / name, "user.tag") for name in ("a.py", "b.py")] == [b"a.py", b"b.py"]


def test_a_broken_hard_link_is_pointed_out(project):
    project.step({"a.py": "a = 1\n"})
    os.link(project.root / "a.py", project.base / "other")
    project.step({"a.py": "a = 2\n"})

    assert "breaks a hard link to a.py" in warnings(project)
    assert (project.base / "other").read_text() == "a = 2\n"

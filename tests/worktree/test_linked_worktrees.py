"""A linked worktree inside the project is a project of its own."""

import shutil

import pytest

from driftctl.worktree.git import ls_files
from tests.samples import MERGE, PARSE_RATE, WRAP


def worktrees(project):
    return ls_files.Lister(project.root, project.store / "shadow.git", []).list_all().worktrees


def prune(project):
    shutil.rmtree(project.root / ".git/worktrees")


def move(project):
    project.root = project.root.rename(project.base / "moved")


def prune_and_move(project):
    prune(project)
    move(project)


def copy(project):
    project.root = shutil.copytree(project.root, project.base / "copy")


def add_to_index(project):
    project.git("add", "-A")


def ignore_and_move(project):
    project.write({".git/info/exclude": "trees/\n"})
    move(project)


@pytest.mark.parametrize("then", [lambda _: None, prune, move, prune_and_move, copy, add_to_index, ignore_and_move])
def test_a_worktree_is_left_out_whatever_became_of_its_link(project, then):
    project.commit({"src/a.py": "a"})
    project.git("worktree", "add", "trees/é x", "-b", "side")
    then(project)
    assert project.step({"trees/é x/new.py": "b"})["skipped"] == []
    assert project.stored() == {"src/a.py"}
    assert worktrees(project) == {"trees/é x"}


def test_a_worktree_inside_a_worktree_is_left_out(project):
    project.commit({"a": "a"})
    project.git("worktree", "add", "../outer")
    project.root = project.base / "outer"
    project.git("worktree", "add", "inner")
    project.step()
    assert project.stored() == {"a"}


def test_a_worktree_of_another_repository_is_captured(project):
    project.commit({"a": "a"})
    project.git("clone", ".", "../library")
    project.git("worktree", "add", "../elsewhere/lib")
    project.git("worktree", "add", project.root / "lib", cwd="../library")
    project.step()
    assert project.stored() == {"a", "lib/a"}


def test_a_store_that_already_holds_a_worktree_lets_go_of_it_quietly(project):
    def as_released():
        ls_files.linked_worktrees = lambda *_: set()

    project.commit({"rate.py": PARSE_RATE, "wrap.py": WRAP})
    project.step()
    project.git("worktree", "add", "side")
    project.write({"side/merge.py": MERGE})
    project.ctl("snapshot", prepare=as_released)
    assert "code-repeated" in project.alarms()

    project.write({"side/wrap.py": None})
    done = project.ctl("snapshot")
    assert b"deleted" not in done.stdout
    assert done.stderr == b""
    assert not project.step({"side/rate.py": None})["created"]
    project.step({"merge.py": MERGE})
    assert project.alarms() == []


def test_a_file_is_searched_again_when_it_is_no_longer_ignored(project):
    for files in ({"merge.py": MERGE}, {".gitignore": "merge.py\n"}, {".gitignore": ""}, {"copy.py": MERGE}):
        project.step(files)
    assert project.findings("code-repeated")

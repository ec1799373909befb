"""Taking work back removes only the files that the work created."""

import os
import shutil
import time

import pytest

from tests.samples import PARSE_RATE, WRAP

NOTES = "my only notes\n"
TAKE_BACK = pytest.mark.parametrize("command", [("undo",), ("restore", "--step", 1, "--delete")])


def start(project, files):
    project.commit({"a.py": PARSE_RATE} | files)
    time.sleep(0.02)  # File times have the resolution of the kernel's clock tick.
    project.step()


def shell(project, script):
    project.run("sh", "-ec", script)


@TAKE_BACK
@pytest.mark.parametrize(
    ("files", "script", "kept"),
    [
        ({".gitignore": "data/\n"}, "echo build/ > .gitignore", "data/notes.txt"),
        ({".gitignore": "data/\n"}, "rm .gitignore; cp data/notes.txt t; mv t data/notes.txt", "data/notes.txt"),
        (
            {".gitignore": "*.txt\n"},
            "echo '!*.txt' > data/.gitignore; cp data/*.txt t; mv t data/*.txt",
            "data/notes.txt",
        ),
        ({".driftignore": "data/\n"}, "mv .driftignore old-rules", "data/notes.txt"),
        ({".git/info/exclude": "data/\n"}, "rm .git/info/exclude", "data/notes.txt"),
        ({".gitignore": "data/\n"}, "git add -f data", "data/notes.txt"),
        ({".gitignore": "data/\n"}, "mv data docs", "docs/notes.txt"),
        ({".gitignore": "data/\n"}, "mv data/notes.txt n.txt; touch n.txt", "n.txt"),
        ({".env": NOTES}, "mv .env dev.conf", "dev.conf"),
        ({".env": NOTES}, "cat .env > dev.conf; rm .env", "dev.conf"),
        ({"../elsewhere.txt": NOTES}, "mv ../elsewhere.txt here.txt", "here.txt"),
    ],
)
def test_a_file_that_becomes_visible_is_kept(project, command, files, script, kept):
    project.git("init")
    start(project, {"data/notes.txt": NOTES} | files)
    shell(project, script)
    project.step()

    done = project.ctl(*command)

    assert project.read(kept) == NOTES
    assert kept in done.stderr.decode()


@TAKE_BACK
@pytest.mark.parametrize(
    "script",
    [
        "echo new > b.py; echo build/ > .gitignore",
        "cp -p a.py b.py",
        "echo new > b.py; touch -t 200101010000 b.py",
        "mv a.py b.py",
        "mv a.py b.py; echo rewritten > b.py",
    ],
)
def test_a_file_that_the_step_created_is_removed(project, command, script):
    start(project, {".gitignore": "data/\n"})
    shell(project, script)
    project.step()

    assert project.ctl(*command).stderr == b""
    assert (project.read("a.py"), (project.root / "b.py").exists()) == (PARSE_RATE, False)


def test_a_file_that_was_created_between_two_steps_counts_from_the_last_snapshot(project):
    start(project, {".gitignore": "*.log\n"})
    project.write({"run.log": NOTES})
    time.sleep(0.02)
    assert not project.step()["created"]
    shell(project, "mv run.log run.txt")
    project.step()

    assert project.json("undo")["kept"] == ["run.txt"]


@TAKE_BACK
def test_an_unstored_file_that_replaced_a_stored_one_is_kept(project, command):
    start(project, {".gitignore": ".env\n", ".env": NOTES, "dev.conf": "old\n"})
    shell(project, "mv .env dev.conf")
    project.step({"a.py": WRAP})

    assert project.json(*command)["kept"] == ["dev.conf"]
    assert (project.read("dev.conf"), project.read("a.py")) == (NOTES, PARSE_RATE)
    project.ctl("restore", "--step", 1, "dev.conf")
    assert project.read("dev.conf") == "old\n"


@pytest.mark.parametrize("away", ["mv a.py ../a.py", "cp a.py ../a.py; echo broken > a.py"])
def test_a_file_that_was_set_aside_and_put_back_is_restored_as_usual(project, away):
    start(project, {})
    for script in (away, "mv ../a.py a.py", "echo edited > a.py"):
        shell(project, script)
        time.sleep(0.02)
        project.step()

    assert project.json("restore", "--step", 1)["kept"] == []
    assert project.read("a.py") == PARSE_RATE


@pytest.mark.parametrize("prune", [False, True])
def test_restore_follows_such_a_file_through_later_steps(project, prune):
    start(project, {".gitignore": "data/\n", "data/notes.txt": NOTES})
    project.step({}, "--label", "start")
    for script in ("mv data/notes.txt one.txt", "mv one.txt two.txt", "mv two.txt three.txt; echo edited > three.txt"):
        shell(project, script)
        project.step()
    project.idle()
    if prune:
        project.ctl("config", "set", "retention.steps", "1")
        project.ctl("config", "set", "retention.age", "0")
        project.ctl("store", "gc")
        assert len(project.json("log")["steps"]) == 3

    project.ctl("restore", "--step", 1, "--delete")

    assert project.read("three.txt") == "edited\n"


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
def test_restore_keeps_a_file_that_became_visible_after_the_last_snapshot(project, dry_run):
    start(project, {".gitignore": "data/\n", "data/notes.txt": NOTES})
    shell(project, "mv data docs; echo new > b.py")

    result = project.json("restore", "--step", 1, "--delete", *dry_run)

    assert (result["kept"], [it["path"] for it in result["changes"]]) == (["docs/notes.txt"], ["b.py"])


def test_a_step_dated_in_the_future_does_not_make_new_files_look_old(project):
    project.step({"a.py": PARSE_RATE}, "--at", "2099-01-01T00:00:00Z")
    project.step({"b.py": WRAP})

    assert project.json("undo")["kept"] == []


def test_a_failed_snapshot_does_not_make_new_files_look_old(project):
    start(project, {})
    project.write({"b.py": WRAP})
    time.sleep(0.02)
    project.ctl("config", "set", "limits.files", "1")
    project.error("snapshot")
    project.ctl("config", "set", "limits.files", "100")
    project.step()

    project.ctl("undo")

    assert not (project.root / "b.py").exists()


def test_a_step_without_a_record_of_old_files_is_judged_by_its_ignore_files(project):
    """Version 0.1 wrote such steps. Here the project is a new copy, so no file's time tells anything."""
    start(project, {".gitignore": "data/\n", "data/notes.txt": NOTES})
    shutil.copytree(project.root / "data", project.base / "copy")
    shutil.rmtree(project.root / "data")
    os.rename(project.base / "copy", project.root / "data")
    project.step({".gitignore": "", "b.py": WRAP})

    assert project.json("undo")["kept"] == ["data/notes.txt"]
    assert not (project.root / "b.py").exists()


def test_nothing_is_written_into_a_folder_that_has_become_a_worktree(project):
    start(project, {})
    project.step({"tree/old.py": WRAP})
    shutil.rmtree(project.root / "tree")
    project.step({"a.py": WRAP})
    project.git("worktree", "add", "--detach", "tree")

    assert "linked worktree" in project.error("undo")
    assert "linked worktree" in project.error("restore", "--step", 2, "tree/old.py")
    project.ctl("restore", "--step", 2, "--delete")
    assert (project.read("a.py"), sorted(os.listdir(project.root / "tree"))) == (PARSE_RATE, [".git", "a.py"])

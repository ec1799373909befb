"""Undo and restore on a disk that ignores case and Unicode normalization."""

import os
import unicodedata

import pytest

from driftctl.worktree.git.ls_files import Lister
from tests.case_folding import mounted
from tests.sandbox import files_in

FILES = {"src/a.py": "a = 1\n", "src/lib/b.py": "b = 1\n", "Readme.md": "read me\n"}
NFC, NFD = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture
def disk(project):
    with mounted(project.base / "backing", project.root):
        yield project


def move(project, old, new):
    (project.root / old).rename(project.root / new)


@pytest.mark.parametrize("git", ["none", "ignorecase=true", "ignorecase=false"])
@pytest.mark.parametrize("command", [["undo"], ["restore", "--step", 1, "--delete"]])
def test_taking_back_a_rename_that_changes_only_case(disk, git, command):
    disk.write(FILES)
    if git != "none":
        disk.commit({})
        disk.git("config", *f"core.{git}".split("="))
    disk.step()
    move(disk, "src", "Src")
    move(disk, "Readme.md", "README.md")
    assert {it["status"] for it in disk.step()["changes"]} == {"renamed"}
    assert disk.stored() == {"Src/a.py", "Src/lib/b.py", "README.md"}

    disk.ctl(*command)

    assert {name: disk.read(name) for name in files_in(disk.root) if not name.startswith(".git/")} == FILES
    assert not disk.step()["created"]


def test_a_folder_keeps_its_new_spelling_for_a_later_file(disk):
    disk.step(FILES)
    move(disk, "src", "Src")
    disk.step()
    disk.step({"Src/later.py": "c = 1\n"})

    disk.ctl("undo", 2)

    assert set(files_in(disk.root)) == {"Src/a.py", "Src/lib/b.py", "Src/later.py", "Readme.md"}


def test_nfc_and_nfd_are_one_name(disk):
    disk.commit({f"{NFC}/{NFC}.py": "a = 1\n"})
    disk.step()
    move(disk, NFC, NFD)
    assert NFD in os.listdir(disk.root)

    assert [it["path"] for it in disk.step({f"{NFD}/{NFD}.py": "a = 2\n"})["changes"]] == [f"{NFC}/{NFC}.py"]
    disk.ctl("undo")
    assert disk.read(f"{NFC}/{NFC}.py") == "a = 1\n"


@pytest.mark.parametrize("command", [["undo", 2], ["restore", "--step", 1, "--delete"]])
def test_a_step_that_holds_one_file_under_two_spellings(disk, command):
    """Version 0.1 recorded the rename like this."""

    def trust_git():
        Lister._respelled = lambda self, listing: listing

    disk.commit(FILES)
    disk.git("config", "core.ignorecase", "false")
    disk.step()
    move(disk, "src", "Src")
    disk.ctl("snapshot", prepare=trust_git)
    assert {"src/a.py", "Src/a.py"} <= disk.stored()

    disk.ctl(*command, status=None)

    assert {name: disk.read(name) for name in FILES} == FILES


def test_only_a_folder_of_the_project_ignores_case(project):
    (project.root / "disk").mkdir()
    with mounted(project.base / "backing", project.root / "disk"):
        project.commit({"disk/src/a.py": "a = 1\n"})
        project.step()
        move(project, "disk/src", "disk/Src")
        project.step()

        project.ctl("undo")

        assert project.read("disk/src/a.py") == "a = 1\n"

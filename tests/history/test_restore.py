"""Giving files back, without ever losing what the store does not hold."""

import shutil

import pytest

from driftctl.worktree.writer import Writer
from tests.sandbox import before_call, files_in, obey_permissions


def test_a_restore_backs_up_unsaved_work_and_is_a_step_itself(project):
    project.step({"a": "old", "b": "old"})
    project.write({"a": "unsaved", "b": "unsaved"})
    assert "Restored 1 file from step 1, as step 3" in project.text("restore", "--step", 1, "a")
    assert (project.read("a"), project.read("b"), project.show(2, "a")) == ("old", "unsaved", b"unsaved")
    assert [it["cause"] for it in project.json("log")["steps"]] == ["baseline", "edit", "restore"]
    assert not project.step()["created"]
    assert "Nothing to restore" in project.text("restore", "--step", 1, "a")


def test_a_dry_run_changes_nothing(project):
    project.step({"a": "old"})
    project.write({"a": "new", "b": "new"})
    assert project.text("restore", "--step", 1, "--delete", "--dry-run").splitlines()[1:] == ["  M a", "  D b"]
    assert (project.read("a"), project.read("b"), project.json("status")["steps"]) == ("new", "new", 1)


def test_a_file_added_since_stays_unless_deleted_and_is_backed_up_first(project):
    project.step({"a": "old"})
    project.write({"new/by-hand": "mine"})
    assert "Kept 1 file" in project.text("restore", "--step", 1)
    assert project.read("new/by-hand") == "mine"
    result = project.json("restore", "--step", 1, "--delete")
    assert not (project.root / "new").exists()
    assert project.show(result["backup_step"], "new/by-hand") == b"mine"


def test_delete_spares_what_the_store_does_not_hold(project):
    project.ctl("config", "set", "limits.file_size", "20B")
    project.step({".gitignore": "*.log\n", "was-big": "x" * 30})
    project.write({"d/big": "x" * 30, "d/a.log": "log", ".env": "KEY=1", "was-big": "small now"})
    before = files_in(project.root)
    project.write({"d/held": "x"})
    project.ctl("restore", "--step", 1, "--delete")
    assert files_in(project.root) == before


@pytest.mark.parametrize("edits", [{"a": "x" * 30}, {"a": "new", ".driftignore": "a\n"}], ids=["large", "ignored"])
def test_a_file_that_cannot_be_backed_up_is_not_overwritten(project, edits):
    project.ctl("config", "set", "limits.file_size", "20B")
    project.step({"a": "old", "b": "old"})
    project.write(edits | {"b": "new"})
    assert "cannot be backed up" in project.error("restore", "--step", 1, "a", "b")
    assert project.read("b") == "new"
    assert "a is left as it is" in project.error("restore", "--step", 1)
    assert (project.read("a"), project.read("b")) == (edits["a"], "old")


def test_a_stale_version_is_called_stale(project):
    project.ctl("config", "set", "limits.file_size", "20B")
    project.step({"a": "small"})
    project.step({"a": "x" * 30})
    project.step({"a": None})
    assert "a is stale" in project.error("restore", "--step", 2, "a", status=0)
    assert project.read("a") == "small"


def test_a_path_is_never_a_glob(project):
    project.step({"[id].ts": "old", "i.ts": "old"})
    project.step({"[id].ts": "new", "i.ts": "new"})
    project.ctl("restore", "--step", 1, "[id].ts")
    assert (project.read("[id].ts"), project.read("i.ts")) == ("old", "new")
    assert "literal" in project.error("restore", "--step", 1, "*.ts")


def test_nothing_is_written_through_a_link(project):
    project.step({"f": "old", "d/f": "old"})
    before = files_in(project.root)
    (project.home / "f").write_text("outside")
    shutil.rmtree(project.root / "d")
    project.link("d", project.home)
    project.link("f", project.home / "f")
    assert "d is in the way of d/f" in project.error("restore", "--step", 1)
    project.ctl("restore", "--step", 1, "--delete")
    assert files_in(project.root) == before
    assert files_in(project.home) == {"f": (b"outside", False)}


def test_a_folder_that_becomes_a_link_during_the_restore_is_not_entered(project):
    project.step({"d/f": "old"})
    project.step({"d/f": "new"})

    def swap():
        (project.root / "d").rename(project.home / "d")
        project.link("d", project.home / "d")

    assert "Nothing was changed" in project.error("restore", "--step", 1, prepare=before_call(Writer, "write", swap))
    assert files_in(project.home) == {"d/f": (b"new", False)}


@pytest.mark.parametrize("path", ["../home/f", ":/../home/f", "d/../../f", ""])
def test_a_path_that_leaves_the_project_is_refused(project, path):
    project.step({"d/f": "old"})
    assert "is not in the project" in project.error("restore", "--step", 1, path)


def test_a_folder_in_a_files_place_goes_only_if_all_of_it_is_held(project):
    project.step({"x": "a file", ".gitignore": "*.log\n"})
    project.step({"x": None, "x/held": "held", "x/deep/debug.log": "precious"})
    assert "x/deep/debug.log" in project.error("restore", "--step", 1, "--delete")
    project.write({"x/deep/debug.log": None})
    assert "--delete" in project.error("restore", "--step", 1)
    project.ctl("restore", "--step", 1, "--delete", ":/x", cwd="x/deep")
    assert project.read("x") == "a file"


@pytest.mark.parametrize(("shut", "bits"), [("z", 0o555), ("z/b", 0o444)])
def test_one_target_that_is_not_writable_stops_all(project, shut, bits):
    project.step({"a": "old", "z/b": "old"})
    project.step({"a": "new", "z/b": "new"})
    (project.root / shut).chmod(bits)
    before = files_in(project.root)
    assert f"{shut} is not writable" in project.error("restore", "--step", 1, prepare=obey_permissions)
    assert files_in(project.root) == before


def test_modes_links_and_empty_files_come_back_as_they_were(project):
    modes = {"run": 0o755, "private": 0o600, "vault/f": 0o640, "vault": 0o700}
    project.write({"run": "#!/bin/sh\n", "private": "p", "vault/f": "f", "empty": ""})
    project.link("dangling", "nowhere")
    for name, bits in modes.items():
        (project.root / name).chmod(bits)
    project.step()
    before = files_in(project.root)
    project.step(dict.fromkeys(before))
    (project.root / "vault").rmdir()
    project.ctl("restore", "--step", 1)
    assert files_in(project.root) == before
    assert {name: project.permissions(name) for name in modes} == modes
    assert not project.step()["created"]


def test_permissions_are_never_widened(project):
    project.write({"a": "old"})
    (project.root / "a").chmod(0o644)
    project.step()
    project.write({"a": "new"})
    (project.root / "a").chmod(0o600)
    assert "stricter permissions" in project.error("restore", "--step", 1, status=0)
    assert (project.read("a"), project.permissions("a")) == ("old", 0o600)


def test_a_rename_that_changes_only_case_is_taken_back(project):
    project.step({"Readme": "text"})
    (project.root / "Readme").rename(project.root / "README")
    project.step()
    project.ctl("restore", "--step", 1, "--delete")
    assert files_in(project.root) == {"Readme": (b"text", False)}


def test_a_file_written_during_the_restore_is_left_and_the_restore_is_not_called_done(project):
    project.step({"a": "old", "b": "old"})
    project.step({"a": "new", "b": "new"})
    meddle = before_call(Writer, "_apply", lambda: project.write({"b": "NEW"}), 2)
    error = project.error("restore", "--step", 1, prepare=meddle)
    assert "b changed after it was backed up" in error
    assert "Only 1 of 2" in error
    assert files_in(project.root) == {"a": (b"old", False), "b": (b"NEW", False)}
    assert project.step()["changes"] == [{"path": "b", "status": "modified"}]


@pytest.mark.parametrize("more", [0, 12])
def test_the_printed_undo_command_works_from_any_folder_of_the_project(project, more):
    names = ["it's here", "-dash", "new\nline", "$HOME", *(f"many/{n}" for n in range(more))]
    project.step(dict.fromkeys([*names, "gone", "sub/same"], "old"))
    project.write(dict.fromkeys([*names, "added"], "new") | {"gone": None})
    before = files_in(project.root)
    undo = project.text("restore", "--step", 1, "--delete").partition("To undo: ")[2]
    project.follow(undo, cwd="sub")
    assert files_in(project.root) == before


def test_the_undo_command_names_the_project_when_it_was_restored_from_outside(project):
    project.step({"a": "old"})
    project.write({"a": "new"})
    undo = project.json("-C", project.root, "restore", "--step", 1, cwd=project.home)["undo"]
    project.follow(undo, cwd=project.home)
    assert project.read("a") == "new"


def test_a_missing_file_is_told_where_to_be_found(project):
    project.step({"a": "a"})
    project.step({"a": None, "b": "b"})
    assert "last existed at step 1" in project.error("restore", "--step", 2, "a")
    assert "first exists at step 2" in project.error("show", "--step", 1, "b")
    assert "is a folder" in project.error("show", "--step", 1, ".")

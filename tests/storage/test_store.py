"""The store under crashes, races, a full disk and damage."""

import errno
import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

from driftctl.drift.analyzer import Analysis
from driftctl.storage import layout
from driftctl.storage.index.steps import StepTable
from driftctl.storage.journal.spend import Spending
from driftctl.storage.shadow import repository
from driftctl.storage.shadow.repository import Shadow
from driftctl.worktree.writer import Writer
from tests.sandbox import DRIFTCTL, before_call, files_in

WRITE_POINTS = {
    "blob": (Shadow, "write_blob", 2),
    "commit": (Shadow, "write_commit", 1),
    "sync": (os, "fsync", 1),
    "ref": (os, "replace", 1),
    "journal": (Spending, "assign", 1),
    "index": (StepTable, "add", 1),
    "stamps": (StepTable, "set_stamps", 1),
    "analysis": (Analysis, "_advance", 1),
}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def steps(project):
    return [it["step"] for it in project.json("log")["steps"]]


def damage(project, name, keep=0.0):
    blob = project.shadow("rev-parse", name).decode().strip()
    path = project.store / "shadow.git/objects" / blob[:2] / blob[2:]
    path.chmod(0o600)
    os.truncate(path, int(path.stat().st_size * keep))


@pytest.mark.parametrize("point", WRITE_POINTS)
def test_a_killed_snapshot_leaves_a_whole_step_or_none(project, point):
    owner, name, call = WRITE_POINTS[point]
    project.step({"a": "1", "b": "1"})
    project.write({"a": "2", "b": "3"})
    project.ctl("snapshot", prepare=before_call(owner, name, die, call), status=-signal.SIGKILL)
    project.shadow("fsck", "--strict")
    assert project.step()["step"] == 2
    assert [project.show(step, name) for step in (1, 2) for name in "ab"] == [b"1", b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("owner", "name"), [(os, "replace"), (repository, "create"), (os, "rename"), (Shadow, "publish")]
)
def test_a_killed_first_snapshot_is_taken_again(project, owner, name):
    project.write({"a": "1"})
    project.ctl("snapshot", prepare=before_call(owner, name, die), status=-signal.SIGKILL)
    assert project.json("status")["steps"] == 0
    assert project.step()["step"] == 1
    project.shadow("fsck", "--strict")


def test_a_killed_restore_has_its_backup_and_can_be_run_again(project):
    project.step({"a": "old", "b": "old"})
    before = files_in(project.root)
    project.write({"a": "unsaved", "b": "unsaved"})
    project.ctl("restore", "--step", 1, prepare=before_call(Writer, "_apply", die, 2), status=-signal.SIGKILL)
    assert project.show(2, "a") == b"unsaved"
    project.ctl("restore", "--step", 1)
    assert files_in(project.root) == before


def test_a_leftover_ref_lock_does_not_block(project):
    project.step({"a": "1"})
    (project.store / "shadow.git/refs/heads/steps.lock").write_text("")
    assert project.step({"a": "2"})["step"] == 2


def test_a_store_packed_by_git_still_works(project):
    project.step({"a": "1"})
    project.shadow("gc", "--prune=now")
    assert project.step({"a": "2"})["step"] == 2
    assert project.show(1, "a") == b"1"


def test_eight_writers_lose_nothing(project):
    writers = [
        subprocess.Popen(
            ["sh", "-c", f'echo {n} > f{n} && exec "$@"', "sh", *DRIFTCTL, "snapshot", "--json", "-m", f"w{n}"],
            cwd=project.root,
            env=project.env,
            stdout=subprocess.PIPE,
        )
        for n in range(8)
    ]
    answers = [json.loads(writer.communicate()[0]) for writer in writers]
    assert sorted(it["step"] for it in answers if it["created"]) == steps(project)
    assert [project.show(f"w{n}", f"f{n}") for n in range(8)] == [b"%d\n" % n for n in range(8)]
    project.shadow("fsck", "--strict")


@pytest.mark.parametrize("room", [2_000, 200_000])
def test_a_full_disk_makes_no_step_and_the_next_snapshot_works(project, room):
    project.step({"a": "1"})
    project.write({"a": "2", "big": (big := os.urandom(400_000))})
    error = project.error("snapshot", prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "disk full" in error
    assert steps(project) == [1]
    assert project.step()["step"] == 2
    assert project.show(2, "big") == big
    project.shadow("fsck", "--strict")


def test_a_disk_that_fills_at_the_commit_point_makes_no_step(project):
    project.step({"a": "1"})
    project.write({"a": "2"})
    assert "No space left" in project.error("snapshot", prepare=before_call(os, "replace", fill_disk))
    assert steps(project) == [1]
    assert project.step()["step"] == 2


def test_a_disk_that_fills_during_a_restore_changes_nothing(project):
    project.step({"a": "old", "b": "old"})
    project.step({"a": "new", "b": "new"})
    before = files_in(project.root)
    error = project.error("restore", "--step", 1, prepare=before_call(Writer, "_stage", fill_disk, 2))
    assert "No space left" in error
    assert files_in(project.root) == before


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_truncated_object_is_never_written(project, keep):
    project.step({"a": "old a", "b": "".join(f"old {n}\n" for n in range(200))})
    project.step({"a": "new a", "b": "new b"})
    damage(project, "HEAD~:b", keep)
    before = files_in(project.root)
    for command in (("restore", "--step", 1), ("show", "--step", 1, "b"), ("diff",)):
        assert "damaged" in project.error(*command)
    assert files_in(project.root) == before
    assert project.step({"a": "newer a"})["step"] == 3


def test_a_file_whose_backup_is_damaged_is_not_lost(project):
    project.step({"a": "old"})
    project.step({"a": "the only copy"})
    project.step()
    damage(project, "HEAD:a")
    if project.ctl("restore", "--step", 1, status=None).returncode:
        assert project.read("a") == "the only copy"
    else:
        assert project.show(2, "a") == b"the only copy"


def test_a_damaged_folder_or_branch_is_reported_as_damaged(project):
    project.step({"d/a": "1"})
    project.step({"d/a": "2"})
    damage(project, "HEAD~:d")
    assert "damaged" in project.error("restore", "--step", 1)
    (project.store / "shadow.git/refs/heads/steps").write_text("")
    assert "damaged" in project.error("snapshot")


def test_steps_outlive_the_projects_history(project):
    project.commit({"a": "first"})
    project.step()
    replayed = project.json("replay")["store"]
    project.write({"a": "second"})
    project.git("commit", "-a", "--amend", "-m", "rewritten")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--prune=now")
    assert project.show(1, "a") == b"first"
    assert project.text("--store", replayed, "show", "--step", 1, "a") == "first"


def test_a_newer_format_is_refused_by_name_and_left_alone(project):
    project.step({"a": "1"})
    folder = project.store
    manifest = folder / "store.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": layout.FORMAT + 1}))
    before = files_in(folder)
    for command in ("snapshot", "log", "status"):
        assert f"format {layout.FORMAT + 1}" in project.error(command)
    assert files_in(folder) == before


def test_a_damaged_manifest_is_repaired_as_the_message_says(project):
    project.step({"a": "1"})
    manifest = project.store / "store.json"
    manifest.write_text("{")
    assert "store repair" in project.error("log")
    assert project.json("store", "verify", status=1)["damage"][0]["part"] == "manifest"
    project.ctl("store", "repair")
    assert project.step({"a": "2"})["step"] == 2


def test_the_store_is_private_and_refuses_a_folder_with_other_files(project):
    project.step({"a": "1"})
    assert project.store.stat().st_mode & 0o777 == 0o700
    (project.home / "letter").write_text("x")
    assert "not a store" in project.error("snapshot", "--store", project.home)
    assert "holds the project" in project.error("snapshot", "--store", ".")


def test_waiting_for_the_lock_has_a_deadline(project):
    project.step({"a": "1"})
    project.ctl("config", "set", "limits.lock_wait", "0.1s")
    with (project.store / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "limits.lock_wait" in project.error("snapshot")
    assert project.step({"a": "2"})["step"] == 2


@pytest.mark.parametrize(("limit", "value"), [("limits.files", "2"), ("limits.first_snapshot", "20B")])
def test_a_project_past_a_limit_is_refused_by_the_limits_name(project, limit, value):
    project.ctl("config", "set", limit, value)
    project.write({f"{folder}/file": "ten bytes." for folder in "abc"})
    assert limit in project.error("snapshot")
    # The refused folder has not become a project that swallows those below it.
    assert project.json("snapshot", cwd="a")["changes"] == [{"path": "file", "status": "added"}]
    project.ctl("config", "unset", limit)
    assert project.step()["step"] == 1


def test_a_file_past_the_size_limit_is_skipped(project):
    project.ctl("config", "set", "limits.file_size", "1KiB")
    snapshot = project.step({"fits": "x" * 1024, "over": "x" * 1025})
    assert snapshot["skipped"] == [{"path": "over", "reason": "larger than limits.file_size"}]
    assert "limits.file_size" in project.error("show", "--step", 1, "over")


@pytest.mark.parametrize("folder", ["home", "."])
def test_the_home_folder_and_its_parents_are_refused(project, folder):
    assert "too much to track" in project.error("snapshot", cwd=project.base / folder)
    assert not (project.base / "stores").exists()


def test_labels_do_not_outlive_a_deleted_repository(project):
    project.step({"a": "1"}, "-m", "old")
    shutil.rmtree(project.store / "shadow.git")

    assert project.step({"a": "2"})["step"] == 1
    assert "no step old" in project.error("show", "--step", "old", "a")


def test_huge_rule_and_settings_files_are_named(project):
    project.write({"a": "1", ".driftignore": "a*[b]" * 200_000, ".driftctl.toml": "#" * (2 << 20)})
    assert "larger than 1 MiB" in project.error("snapshot", status=0)

    project.write({".driftignore": "a\n" * (2 << 20)})
    assert ".driftignore is larger than 2 MiB" in project.error("snapshot")

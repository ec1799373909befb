"""What a snapshot takes, what it skips, and what it leaves alone."""

import os
import shutil
import sys

import pytest

from driftctl.worktree import scanner
from tests.sandbox import before_call, files_in, obey_permissions

ODD_NAMES = [
    "two words",
    "new\nline",
    'it\'s "quoted"',
    "日本語/ファイル",
    "-rf",
    "back\\slash",
    "tab\t",
    "*",
    ":(top)x",
]
if sys.platform == "linux":
    ODD_NAMES.append(os.fsdecode(b"caf\xe9/\xff"))


def skipped(snapshot):
    return {it["path"]: it["reason"] for it in snapshot["skipped"]}


def changed(snapshot):
    return {it["path"]: it["status"] for it in snapshot["changes"]}


@pytest.mark.parametrize("in_git", [False, True])
def test_nested_repositories_are_captured_under_their_own_rules(project, in_git):
    if in_git:
        project.commit({"a": "a"})
    for name in ("empty", "used"):
        project.write({"a": "a", f"{name}/.gitignore": "*.out\n", f"{name}/code": "c", f"{name}/x.out": "x"})
        project.git("init", cwd=name)
    project.git("add", "-A", cwd="used")
    project.git("commit", "-m", "work", cwd="used")
    before = files_in(project.root)
    project.step()
    assert project.stored() == {"a", "empty/.gitignore", "empty/code", "used/.gitignore", "used/code"}
    assert files_in(project.root) == before


def test_submodules_are_captured(project):
    project.commit({"a": "a"})
    project.git("clone", ".", "../library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", project.base / "library", "lib")
    project.step()
    assert project.stored() == {".gitmodules", "a", "lib/a"}
    assert changed(project.step({"lib/a": "edited"})) == {"lib/a": "modified"}


def test_a_repository_in_place_of_a_tracked_file_is_captured(project):
    project.commit({"lib": "a file"})
    project.write({"lib": None, "lib/code": "c"})
    project.git("init", cwd="lib")
    project.step()
    assert project.stored() == {"lib/code"}


def test_unusual_names_are_stored_and_restored(project):
    project.step({name: f"file {n}" for n, name in enumerate(ODD_NAMES)})
    before = files_in(project.root)
    assert project.stored() == set(ODD_NAMES)
    project.step(dict.fromkeys(ODD_NAMES))
    project.ctl("restore", "--step", 1, "--", *ODD_NAMES)
    assert files_in(project.root) == before
    project.shadow("fsck", "--strict")


def test_a_file_that_becomes_a_pipe_is_skipped_and_not_deleted(project):
    project.step({"a": "a", "pipe": "a file for now"})
    project.write({"pipe": None, "a": "b"})
    os.mkfifo(project.root / "pipe")
    snapshot = project.step()
    assert skipped(snapshot) == {"pipe": "not a regular file"}
    assert changed(snapshot) == {"a": "modified"}


def test_what_cannot_be_read_keeps_its_last_version(project):
    project.step({"a": "a", "locked": "old", "closed/file": "old"})
    project.write({"a": "b", "locked": "new"})
    for name in ("locked", "closed"):
        (project.root / name).chmod(0)
    snapshot = project.json("snapshot", prepare=obey_permissions)
    (project.root / "closed").chmod(0o755)
    assert skipped(snapshot) == {"locked": "unreadable", "closed/file": "unreadable"}
    assert changed(snapshot) == {"a": "modified"}
    shown = project.ctl("show", "--step", 2, "locked")
    assert shown.stdout == b"old"
    assert b"stale" in shown.stderr


def test_a_file_that_vanishes_during_the_scan_is_skipped(project):
    project.write({"a": "a", "b": "b"})
    snapshot = project.json("snapshot", prepare=before_call(scanner, "read_file", (project.root / "b").unlink))
    assert skipped(snapshot) == {"b": "vanished while being read"}
    assert project.stored() == {"a"}


def test_names_that_git_forbids_are_skipped(project):
    project.link("sub/.gitmodules", "elsewhere")
    snapshot = project.step({"a": "a", "git~1/config": "x", ".git./x": "x"})
    assert set(skipped(snapshot)) == {"git~1/config", ".git./x", "sub/.gitmodules"}
    assert project.stored() == {"a"}
    project.shadow("fsck", "--strict")


def test_bytes_are_exact_whatever_the_attributes_say(project):
    project.git("init")
    project.git("config", "filter.upper.clean", "tr a-z A-Z")
    project.commit({".gitattributes": "* text=auto\n*.big filter=upper\n", "mixed": "a\r\nb\nc\r\n", "x.big": "low"})
    project.step()
    assert (project.show(1, "mixed"), project.show(1, "x.big")) == (b"a\r\nb\nc\r\n", b"low")
    assert not project.step()["created"]
    assert changed(project.step({"mixed": "a\nb\nc\n"})) == {"mixed": "modified"}


def test_an_edit_of_the_same_size_with_the_old_time_put_back_is_seen(project):
    for number in range(6):
        project.write({"a": f"version {number}"})
        os.utime(project.root / "a", (1e9, 1e9))
        assert project.step()["step"] == number + 1
    assert project.show("last", "a") == b"version 5"


def test_an_edit_within_one_tick_of_the_clock_is_seen(project):
    def freeze_stamps():
        scanner.index_stamp = lambda status: "the same"
        scanner._FINE_TICK = scanner._COARSE_TICK = 10**12

    for text in ("one", "two"):
        project.write({"a": text})
        project.ctl("snapshot", prepare=freeze_stamps)
    assert project.show(2, "a") == b"two"


def test_git_decides_what_is_ignored(project):
    project.commit({"tracked.log": "t"})
    (project.home / ".config/git").mkdir(parents=True)
    (project.home / ".config/git/ignore").write_text("*.global\n")
    project.write({".gitignore": "*.log\n", "sub/.gitignore": "!keep.log\n", ".git/info/exclude": "local\n"})
    project.step(dict.fromkeys(["a.log", "sub/keep.log", "sub/other.log", "local", "a.global"], "x"))
    assert project.stored() == {".gitignore", "sub/.gitignore", "sub/keep.log", "tracked.log"}


def test_becoming_ignored_is_not_a_deletion(project):
    project.step({"out.txt": "kept"})
    snapshot = project.step({".gitignore": "out.txt\n"})
    assert changed(snapshot) == {".gitignore": "added"}
    assert skipped(snapshot) == {"out.txt": "now ignored"}
    assert changed(project.step({"out.txt": None})) == {"out.txt": "deleted"}


def test_leaving_a_sparse_checkout_is_not_a_deletion(project):
    project.commit({"in/a": "a", "out/b": "b"})
    project.step()
    project.git("sparse-checkout", "set", "--sparse-index", "in")
    snapshot = project.step()
    assert (changed(snapshot), skipped(snapshot)) == ({}, {"out/b": "outside the sparse checkout"})


def test_secrets_are_never_copied_even_when_tracked(project):
    secrets = [".env", "api/.env.local", "tls.pem", "a.key", "id_ed25519", ".aws/credentials", ".netrc", "mine.vault"]
    project.ctl("config", "set", "secrets.patterns", "*.vault")
    project.commit(dict.fromkeys(secrets, "hunter2") | {".env.example": "KEY=", "id_ed25519.pub": "public"})
    assert set(skipped(project.step())) == set(secrets)
    assert project.stored() == {".env.example", "id_ed25519.pub"}
    assert b"hunter2" not in project.shadow("cat-file", "--batch-all-objects", "--batch")


def test_clutter_and_a_store_inside_the_project_are_left_out(project):
    clutter = ["node_modules/x/i.js", ".venv/bin/python", "p/__pycache__/m.pyc", "env/pyvenv.cfg", "env/lib/m.py"]
    project.write(dict.fromkeys([*clutter, "data/big.csv", "data/keep.csv", "a"], "x"))
    first = project.step({".driftignore": "*.csv\n!keep.csv\n"}, "--store", "inside")
    assert set(changed(first)) == {".driftignore", "a", "data/keep.csv"}
    assert not project.step({}, "--store", "inside")["created"]


def test_an_invalid_pattern_matches_nothing_as_in_git(project):
    project.step({".driftignore": "!\ntrailing\\\n[z-a]\n*.csv\n", "a": "a", "b.csv": "b"})
    assert project.stored() == {".driftignore", "a"}


def test_the_users_git_setup_has_no_effect_and_the_project_is_not_written(project):
    project.commit({"a": "a"})
    hook = project.home / "hooks/reference-transaction"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch '{project.root}/hook-ran'\n")
    hook.chmod(0o755)
    (project.home / ".gitconfig").write_text(
        f"[commit]\ngpgsign = true\n[core]\nhooksPath = {hook.parent}\nautocrlf = true\n"
        f"[init]\ntemplateDir = {project.home}\n"
    )
    project.write({"b": "b\r\n"})
    before = files_in(project.root)
    project.ctl("snapshot", env={"GIT_DIR": "nowhere", "GIT_INDEX_FILE": "index", "GIT_OBJECT_DIRECTORY": "objects"})
    assert files_in(project.root) == before
    assert project.show(1, "b") == b"b\r\n"


def test_links_are_stored_and_never_followed(project):
    project.commit({"d/f": "inside"})
    project.step()
    (project.home / "f").write_text("outside")
    shutil.rmtree(project.root / "d")
    project.link("d", project.home)
    assert changed(project.step()) == {"d": "added", "d/f": "deleted"}
    assert project.show(2, "d") == bytes(project.home)


def test_a_newly_skipped_file_is_named_even_when_no_step_is_made(project):
    project.step({"a": "a"})
    project.write({".env": "KEY=1"})
    done = project.ctl("snapshot")
    assert done.stdout == b"No change since step 1\n"
    assert done.stderr == b"Skipped .env: may hold a secret\n"


def test_two_clones_have_two_stores(project):
    project.commit({"a": "a"})
    project.git("clone", ".", "../other/project")
    project.step()
    project.step({"a": "b"})
    assert project.json("snapshot", cwd="../other/project")["step"] == 1


def test_a_moved_project_is_reattached_to_its_store(project):
    project.step({"a": "a"})
    store = project.store
    project.root = project.root.rename(project.base / "moved")
    assert "--repo" in project.error("snapshot", "--store", store)
    assert project.step({"a": "b"}, "--store", store, "--repo", ".")["step"] == 2
    assert project.step({"a": "c"})["step"] == 3

"""Listing and removing stores."""

import json
import os
import pty
import shutil

import pytest

from driftctl.model.clients import MAX_PAYLOAD
from tests.hooked import Agent
from tests.sandbox import files_in, has_ended, wait_until


def listed(project):
    return {it["store"]: it for it in project.json("store", "list")["stores"]}


def other_project(project, name):
    (root := project.base / name).mkdir()
    (root / "file").write_text(name)
    project.ctl("snapshot", "-C", root)
    return root, project.json("store", "path", "-C", root)["path"]


def test_list_names_every_store_once_whatever_state_it_is_in(project):
    assert listed(project) == {}
    project.commit({"a": "1"})
    project.step()
    project.write({"b.py": "def f():\n    pass\n"})
    project.git("add", "-A")
    project.ctl("check")
    replay = project.json("replay")["store"]
    home = project.base / "stores"
    (home / "daemons").mkdir()
    (home / "stray").write_text("")
    roots, stores = zip(*(other_project(project, it) for it in ("gone", "moved", "damaged", "newer")), strict=True)
    shutil.rmtree(roots[0])
    project.ctl("snapshot", "--store", stores[1], "-C", roots[1].rename(project.base / "there"))
    for folder, text in ((stores[2], "{"), (stores[3], json.dumps({"format": 99}))):
        (home / folder / "store.json").write_text(text)
    found = listed(project)
    assert {folder: (it["project_exists"], it["replay"], bool(it["problem"])) for folder, it in found.items()} == {
        str(project.store): (True, False, False),
        replay: (True, True, False),
        stores[0]: (False, False, False),
        stores[1]: (True, False, False),
        stores[2]: (None, False, True),
        stores[3]: (None, False, True),
    }
    assert all(it["size_bytes"] for it in found.values())
    assert f"store remove --store {stores[0]}" in project.text("store", "list")
    for options in (("-C", roots[0]), ("-C", project.base / "there"), ("-C", roots[2]), ("--store", stores[3]), ()):
        project.ctl("store", "remove", "--yes", *options)
    assert sorted(os.listdir(home)) == sorted(["check", "daemons", "stray", os.path.basename(replay)])
    assert os.listdir(home / "check") == []
    assert project.step()["step"] == 1


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 3)])
def test_remove_asks_on_a_terminal_and_needs_yes_elsewhere(project, answer, status):
    project.step({"a": "1"})
    assert "--yes" in project.error("store", "remove", status=2, stdin=b"y\n")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    asked = project.ctl("store", "remove", status=status, prepare=lambda: os.dup2(terminal, 0)).stderr
    assert b"only copy" in asked
    assert project.store.exists() == bool(status)


def test_remove_takes_only_a_store(project):
    project.write({"store.json": "{}", "lock": "", "work": "mine"})
    before = files_in(project.root)
    for folder in (".", project.home, "absent"):
        assert "not a store" in project.error("store", "remove", "--yes", "--store", folder)
    assert files_in(project.root) == before


def test_stores_of_long_gone_projects_are_pointed_out_and_removed_together(project):
    for name in ("old", "unused"):
        (project.base / name).mkdir()
        project.ctl("snapshot", "-C", project.base / name, "--at", "2020-01-01T10:00:00Z")
    shutil.rmtree(other_project(project, "recent")[0])
    assert "long-gone" not in project.text("status")
    (project.base / "old").rmdir()
    assert "1 long-gone project" in project.text("status") and "remove --gone" in project.text("store", "list")
    assert str(project.base / "old") in project.error("store", "remove", "--gone", status=2)
    project.ctl("store", "remove", "--gone", "--yes")
    assert [os.path.basename(it["project"]) for it in listed(project).values()] == ["recent", "unused"]


@pytest.mark.parametrize(("answer", "status"), [(b"all\n", 0), (b"y\n", 3)])
def test_removing_all_takes_more_than_a_habitual_yes(project, answer, status):
    project.step({"a": "1"})
    assert str(project.root) in project.error("store", "remove", "--all", status=2, stdin=b"all\n")
    assert "only one" in project.error("store", "remove", "--all", "--yes", "-C", project.root, status=2)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    project.ctl("store", "remove", "--all", status=status, prepare=lambda: os.dup2(terminal, 0))
    assert (project.base / "stores").exists() == bool(status)


def test_removing_all_leaves_nothing_of_ours_and_everything_else(project):
    project.commit({"a": "1"})
    home, env = project.base / "stores", {"DRIFTCTL_DAEMON": "1"}
    theirs = {home / name: "mine" for name in ("notes.txt", "check/list.txt", "faults/old.log", "app/store.json")}
    project.write(theirs)
    before = files_in(home)
    Agent(project).prompt()
    project.write({"b.py": "def f():\n    pass\n"})
    project.git("add", "-A")
    for command in (("check",), ("replay",), ("guard", "mode", "enforce", "--name", "reviewer")):
        project.ctl(*command)
    project.ctl("agent-event", "codex", stdin=b" " * (MAX_PAYLOAD + 1), cwd=project.home)  # It logs an error.
    daemon = project.json("daemon", "start", env=env)["pid"]
    assert len(project.json("store", "remove", "--all", "--yes")["removed"]) == 2
    assert files_in(home) == before and sorted(os.listdir(home)) == ["app", "check", "faults", "notes.txt"]
    wait_until(lambda: has_ended(daemon))

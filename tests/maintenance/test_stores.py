"""Listing and removing stores."""

import json
import os
import pty
import shutil

import pytest

from tests.sandbox import files_in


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

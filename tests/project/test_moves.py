import json
import shutil

import pytest

from driftctl.system import folder_identity
from tests.hooked import Agent, start_agent
from tests.sandbox import DRIFTCTL, files_in, has_ended, wait_until


@pytest.fixture
def recorded(project):
    """A project with two steps."""
    if not folder_identity.folder_id(project.root).born:
        pytest.skip("This file system records no birth times.")
    project.step({"a": "1", "sub/b": "1"})
    project.step({"a": "2"})
    project.first_store, project.first_root = project.store, project.root
    return project


def move(project, name="moved"):
    project.root = project.root.rename(project.base / name)


def as_released(store):
    manifest = json.loads((store / "store.json").read_text())
    (store / "store.json").write_text(json.dumps({key: manifest[key] for key in ("format", "root", "replay")}))


def last_step(project, *args, **options):
    return project.json("log", *args, **options)["steps"][-1]["step"]


def command_in(text, word="--store"):
    return next(it for it in text.split("`")[1::2] if word in it)


@pytest.mark.parametrize("has_git", [False, True])
def test_a_moved_project_goes_on_from_any_of_its_folders(recorded, has_git):
    if has_git:
        recorded.commit({})
    before = files_in(recorded.root)
    for step, name in enumerate(("moved", "again", "project"), 3):
        move(recorded, name)
        assert last_step(recorded, cwd="sub") == step - 1
        assert files_in(recorded.root) == before
        assert recorded.step({"a": name})["changes"] == [{"path": "a", "status": "modified"}]
        before = files_in(recorded.root)
    assert [it["store"] for it in recorded.json("store", "list")["stores"]] == [str(recorded.first_store)]


def test_a_hook_follows_a_move_and_keeps_the_mode(recorded):
    recorded.ctl("guard", "mode", "enforce")
    move(recorded)
    Agent(recorded).prompt().edit({"a": "3"})
    status = recorded.json("status")
    assert (status["last_step"], status["guard"]["mode"], status["degraded"]) == (3, "enforce", [])


def test_a_link_left_at_the_old_path_is_a_move(recorded):
    move(recorded)
    recorded.first_root.symlink_to(recorded.root)
    assert last_step(recorded) == 2


def test_a_new_project_at_the_old_path_keeps_its_own_store(recorded):
    move(recorded)
    assert last_step(recorded) == 2
    recorded.first_root.mkdir()
    assert recorded.json("snapshot", cwd="../project")["step"] == 1
    recorded.ctl("store", "remove", "--yes")
    assert last_step(recorded, cwd="../project") == 1


def test_a_folder_that_took_the_old_path_first_is_warned_and_the_moved_one_is_told(recorded):
    move(recorded)
    recorded.first_root.mkdir()
    assert str(recorded.first_store) in recorded.error("log")
    assert "is not the folder that it was" in recorded.error("snapshot", cwd="../project", status=0)
    assert recorded.error("snapshot", cwd="../project", status=0) == ""
    recorded.follow(command_in(recorded.error("log")))
    assert recorded.show(2, "a") == b"2"


def test_a_copy_takes_nothing_and_is_told_only_when_the_original_is_away(recorded):
    recorded.root = shutil.copytree(recorded.root, recorded.base / "copy")
    assert "--store" not in recorded.error("log")
    recorded.first_root.rename(recorded.base / "unmounted")
    assert str(recorded.first_store) in recorded.error("log")
    assert recorded.step()["step"] == 1
    (recorded.base / "unmounted").rename(recorded.first_root)
    assert last_step(recorded, cwd="../project") == 2


@pytest.mark.parametrize("born", [None, 1.0])
def test_the_same_inode_is_not_enough(recorded, born):
    """A new project at a reused inode has another birth time, and some file systems give none."""
    manifest = json.loads((recorded.first_store / "store.json").read_text())
    manifest["folders"][0][2] = born
    (recorded.first_store / "store.json").write_text(json.dumps(manifest))
    move(recorded)
    prepare = None if born else lambda: setattr(folder_identity, "birth_time_ns", lambda *_: None)
    assert "Nothing is recorded" in recorded.error("log", prepare=prepare)


def test_an_unrelated_project_hears_nothing_of_one_that_is_gone(recorded):
    shutil.rmtree(recorded.root)
    recorded.root = recorded.base / "other"
    recorded.write({"main.c": ""})
    assert recorded.error("snapshot", status=0) == ""
    assert (last_step(recorded), recorded.json("status")["upkeep"]) == (1, [])


def test_a_released_store_learns_its_folder_at_the_next_snapshot(recorded):
    as_released(recorded.store)
    recorded.step()
    move(recorded)
    assert last_step(recorded) == 2


def test_reattaching_sticks_after_snapshots_and_loses_neither_store(recorded):
    as_released(recorded.store)
    move(recorded)
    assert str(recorded.first_store) in recorded.error("snapshot", status=0)
    newer = recorded.store

    done = recorded.follow(command_in(recorded.json("status")["upkeep"][0]))

    assert recorded.step({"a": "3"})["step"] == 3
    assert recorded.json("status")["upkeep"] == []
    assert b"baseline" in recorded.follow(command_in(done.stderr.decode())).stdout
    assert [it["store"] for it in recorded.json("store", "list")["stores"] if it["displaced"]] == [str(newer)]
    recorded.ctl("restore", "--store", newer, "--step", 1)
    assert (recorded.read("a"), recorded.store) == ("2", recorded.first_store)
    assert str(recorded.first_store) in recorded.error("snapshot", "--store", newer, "--repo", ".", status=0)
    assert recorded.store == newer


def test_removing_the_displaced_store_keeps_the_attached_one(recorded):
    as_released(recorded.store)
    move(recorded)
    recorded.step()
    newer = recorded.store
    recorded.ctl("log", "--store", recorded.first_store, "--repo", ".")
    recorded.ctl("store", "remove", "--yes", "--store", newer)
    assert last_step(recorded) == 2


@pytest.mark.parametrize("is_certain", [True, False])
def test_a_running_daemon_gives_way(project, is_certain):
    start_agent(project).edit({"a": "1"})
    store = project.store
    del project.env["DRIFTCTL_DAEMON"]
    if not is_certain:
        as_released(store)
        move(project)
    pid = project.json("daemon", "start")["pid"]
    if is_certain:
        move(project)
    else:
        project.ctl("log", "--store", store, "--repo", ".")
    project.write({"a": "2"})
    assert json.loads(project.run(*DRIFTCTL, "--json", "snapshot").stdout)["step"] == 3
    wait_until(lambda: has_ended(pid))
    assert project.store == store

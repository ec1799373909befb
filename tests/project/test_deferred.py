"""A hook reads only part of a large change. The rest joins the same step later."""

import os
import random
import signal
import time

import pytest

from driftctl.project import deferred, scan_plan
from driftctl.record import snapshot
from driftctl.storage.index.steps import StepTable
from driftctl.storage.shadow.repack import packs_in
from driftctl.storage.shadow.repository import Shadow
from driftctl.worktree import scanner
from tests.hooked import Agent
from tests.sandbox import Sandbox, before_call, files_in, wait_until

MANY = {f"lib/{n % 3}/m{n}.py": f"VALUE = {n}\n" for n in range(30)}
LAST = "lib/2/m29.py"


@pytest.fixture
def small_budget(monkeypatch):
    """A hook reads two files at most when more than eight changed, and nothing goes on in the background."""
    monkeypatch.setattr(scan_plan, "_MAX_FILES", 8)
    monkeypatch.setattr(deferred, "_BATCH_FILES", 7)
    monkeypatch.setattr(snapshot, "start_background", lambda *_: None)
    # These hooks are so quick that every file would be too new for its stamp to be trusted, and be deferred again.
    monkeypatch.setattr(scanner, "_FINE_TICK", 0)


def edit(agent, path, text):
    call, _ = agent.begin({"file_path": str(agent.project.root / path)}, "Edit")
    agent.project.write({path: text})
    agent.end(call)


def trees(project):
    return project.shadow("log", "--format=%T").split()


def steps(project):
    return [(it["cause"], it["changes"]) for it in project.json("log")["steps"]]


def test_a_file_is_stored_before_it_is_edited_and_the_baseline_ends_up_whole(project, small_budget):
    project.write(MANY | {".env": "TOKEN=1\n"})
    (project.root / "lib/1/m28.py").chmod(0o600)
    agent = Agent(project).prompt()
    assert project.json("status")["storing"] == {"step": 1, "files": 29, "files_left": 29, "bytes_left": 310}
    edit(agent, LAST, "VALUE = 0\n")
    assert project.shadow("show", f"HEAD~1:{LAST}").decode() == MANY[LAST]
    assert "step 1 in the background; 28 of 29 files" in project.text("status")
    assert project.show(1, "lib/1/m28.py") == b"VALUE = 28\n"
    assert project.json("status")["storing"] is None
    assert project.stored() == set(MANY)
    assert [len(changes) for _, changes in steps(project)][1:] == [1]
    (project.root / "lib/1/m28.py").unlink()
    project.ctl("restore", "--step", 1)
    assert (project.read(LAST), project.permissions("lib/1/m28.py")) == (MANY[LAST], 0o600)
    project.ctl("store", "verify")


@pytest.mark.parametrize("command", [f"sed -i s/29/0/ {LAST}", "rm -r lib/2", f"*** Update File: {LAST}\n@@"])
def test_the_files_that_a_command_names_are_stored_first(project, small_budget, command):
    project.write(MANY)
    Agent(project).prompt().run(command, files={LAST: None})
    assert project.show(1, LAST).decode() == MANY[LAST]


def test_undo_keeps_a_file_that_changed_before_it_was_read(project, small_budget):
    project.write(MANY)
    agent = Agent(project).prompt()
    call, _ = agent.begin("./rewrite")
    project.write({LAST: None})
    project.write({LAST: "VALUE = 0\n", "new.py": "NEW = 1\n"})
    agent.end(call)
    project.ctl("undo", status=None)
    assert project.read(LAST) == "VALUE = 0\n"
    assert not (project.root / "new.py").exists()


def test_a_file_that_changes_between_hooks_is_not_taken_for_the_earlier_version(project, small_budget):
    project.write(MANY)
    agent = Agent(project).prompt()
    project.write({LAST: "VALUE = 0\n"})
    project.ctl("drift")
    assert project.stored() == set(MANY) - {LAST}
    agent.stop()
    assert project.show(2, LAST) == b"VALUE = 0\n"


def test_a_large_checkout_is_still_made_by_git(project, small_budget):
    project.commit(MANY)
    project.git("switch", "-c", "other")
    project.commit(dict.fromkeys(MANY, "VALUE = None\n"))
    project.step()
    agent = Agent(project).prompt()
    call, _ = agent.begin("git switch main")
    project.git("switch", "main")
    agent.end(call)
    assert project.findings() == []
    assert [(cause, len(changes)) for cause, changes in steps(project)][1:] == [("git", 30)]


def test_undoing_a_large_move_leaves_no_copies(project, small_budget):
    project.step(MANY)
    agent, before = Agent(project).prompt(), files_in(project.root)
    call, _ = agent.begin("./move")
    (project.root / "lib").rename(project.root / "src")
    agent.end(call)
    project.ctl("undo")
    assert files_in(project.root) == before


@pytest.mark.parametrize("seed", range(4))
def test_the_history_is_the_same_as_with_no_limit(tmp_path, monkeypatch, small_budget, seed):
    def play(name, limit):
        monkeypatch.setattr(scan_plan, "_MAX_FILES", limit)
        (tmp_path / name).mkdir()
        project, chance, paths = Sandbox(tmp_path / name), random.Random(seed), set(MANY)
        project.write(MANY)
        agent = Agent(project).prompt()
        for n in range(8):
            if n % 3:
                edit(agent, chance.choice(sorted(paths)), f"EDIT = {n}\n")
                continue
            chosen = chance.sample(sorted(paths), 8)
            call, _ = agent.begin(f"./generate {' '.join(chosen)}")
            moved = {f"new{n}/{it}": project.read(it) for it in chosen[:3]}
            added = {f"new{n}/{k}.py": f"ADDED = {n, k}\n" for k in range(12)}
            project.write(moved | added | dict.fromkeys(chosen[:5]) | dict.fromkeys(chosen[5:], f"ALL = {n}\n"))
            paths = (paths | moved.keys() | added.keys()) - set(chosen[:5])
            agent.end(call)
        was_unfinished = bool(project.json("status")["storing"])
        return was_unfinished, [it["message"] for it in project.findings(state=None)], trees(project), steps(project)

    sliced, whole = play("sliced", 8), play("whole", 1000)
    assert (sliced[0], whole[0]) == (True, False)
    assert sliced[1:] == whole[1:]


@pytest.mark.parametrize(("owner", "name"), [(Shadow, "publish"), (StepTable, "extend"), (deferred, "survey")])
def test_a_kill_keeps_what_was_stored_and_loses_nothing(project, small_budget, owner, name):
    project.write(MANY)
    edit(Agent(project).prompt(), LAST, "VALUE = 0\n")
    before = len(project.stored())
    kill = before_call(owner, name, lambda: os.kill(os.getpid(), signal.SIGKILL), call=2)
    assert project.ctl("drift", prepare=kill, status=None).returncode != 0
    assert before < len(project.stored()) < len(MANY)
    project.step()
    assert project.stored() == set(MANY)
    assert (project.show(1, LAST).decode(), project.show(2, LAST)) == (MANY[LAST], b"VALUE = 0\n")
    project.ctl("store", "verify")


def test_files_are_read_again_if_their_pack_was_deleted(project, small_budget):
    def delete_packs():
        for pack in packs_in(store / "shadow.git"):
            pack.with_suffix(".idx").unlink()
            pack.unlink()

    project.write(MANY)
    Agent(project).prompt()
    store = project.store
    project.ctl("drift", prepare=before_call(deferred, "survey", delete_packs))
    assert project.stored() == set(MANY)
    project.ctl("store", "verify")


def test_deferred_files_are_not_forgotten_with_the_index(project, small_budget):
    project.write(MANY)
    time.sleep(0.02)  # So that they are older than the snapshot.
    Agent(project).prompt()
    (project.store / "index.db").unlink()
    project.step()
    assert project.stored() == set(MANY)
    project.ctl("restore", "--step", 1, "--delete")
    assert files_in(project.root).keys() == MANY.keys()


def test_a_background_process_stores_and_analyzes_the_rest(project, monkeypatch):
    monkeypatch.setattr(scan_plan, "_MAX_FILES", 8)
    project.write(MANY)
    Agent(project).prompt()
    wait_until(lambda: not project.json("status")["pending_steps"])
    assert (project.stored(), len(trees(project))) == (set(MANY), 1)

"""The real Claude Code in linked worktrees."""

import pytest

from tests.clients.drivers import PROMPT
from tests.clients.model import Turn
from tests.clients.wire import Call
from tests.hooked import rows

pytestmark = pytest.mark.parametrize("client", ["claude-code"], indirect=True)
ENTER = Turn(call=Call("EnterWorktree", {"name": "x"}))
EDIT, DONE = Turn(shell="echo 'x = 1' >greet.py"), Turn("Done.")


@pytest.fixture(autouse=True)
def ignored_worktrees(client, project):
    project.write({".git/info/exclude": ".claude/worktrees/\n"})
    yield
    for tree in project.root.glob(".claude/worktrees/*"):
        project.ctl("daemon", "stop", "--repo", tree, status=None)


def steps(project, *where):
    later = project.json("log", *where)["steps"][1:]
    return [(it["actor"], *(change["path"] for change in it["changes"])) for it in later]


def total_tokens(project):
    statuses = [project.json("status", "--store", it.parent) for it in project.base.glob("stores/*/store.json")]
    assert [it["degraded"] for it in statuses] == [[], []]
    return sum(it["tokens"] or 0 for it in statuses)


@pytest.mark.parametrize("way_in", ["option", "tool"])
def test_a_session_in_a_worktree_is_recorded_there_and_keeps_the_gate(client, project, way_in):
    project.ctl("guard", "arm")
    script, options = ([ENTER], []) if way_in == "tool" else ([], ["--worktree", "x"])
    run = client.run_script(*script, EDIT, DONE, DONE, DONE, options=options)
    there = "--repo", project.root / ".claude/worktrees/x"
    assert len(run.requests) == len(script) + 3 and "Not done yet" in run.requests[-1].text, run.stderr
    assert steps(project, *there) == [("agent", "greet.py")] and steps(project) == []
    assert project.json("drift", *there)["sessions"][-1]["request"] == PROMPT
    assert total_tokens(project) == client.tokens(run)
    assert project.json("daemon", "status", *there)["running"]


def test_a_subagent_in_a_worktree_is_recorded_there(client, project):
    task = {"prompt": "Write it", "description": "Greet", "run_in_background": False, "isolation": "worktree"}
    run = client.run_script(Turn(call=Call("Agent", task)), EDIT, DONE, Turn(shell="echo more >>README.md"), DONE)
    (tree,) = project.root.glob(".claude/worktrees/*")
    assert steps(project, "--repo", tree) == [("agent", "greet.py")]
    assert steps(project) == [("agent", "README.md")]
    assert project.json("drift", "--repo", tree)["sessions"][-1]["request"] == PROMPT
    assert total_tokens(project) == client.tokens(run)


def test_work_in_a_removed_worktree_stays_in_its_store_and_the_run_goes_on(client, project):
    leave = Turn(call=Call("ExitWorktree", {"action": "remove", "discard_changes": True}))
    options = ["--allowedTools", "ExitWorktree"]
    run = client.run_script(ENTER, EDIT, leave, Turn(shell="echo more >>README.md"), DONE, options=options)
    assert not (project.root / ".claude/worktrees/x").exists(), run.requests[-1].text
    (store,) = project.base.glob("stores/x-*")
    assert project.text("show", "--store", store, "--step", "last", "greet.py") == "x = 1\n"
    assert steps(project) == [("agent", "README.md")]
    assert rows(project, "SELECT length, ending FROM runs") == [(4, "finished")]
    assert total_tokens(project) == client.tokens(run)

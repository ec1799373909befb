"""An agent that moves between a project and the linked worktrees of its repository."""

import json
import shutil

import pytest

from tests.hooked import Agent, decision, rows

REQUEST = "Fix the checkout total"


@pytest.fixture
def agent(project):
    project.commit({"total.py": "TOTAL = 0\n", "lib/a.py": "", ".gitignore": ".claude/\n"})
    return Agent(project).prompt(REQUEST)


def add_worktree(project, path=".claude/worktrees/x"):
    project.git("worktree", "add", "--detach", path)
    return (project.root / path).resolve()


def enter(agent, folder):
    agent.fields["cwd"] = str(folder)
    return folder


def steps(project, root):
    later = project.json("log", "--repo", root)["steps"][1:]
    return [(it["actor"], *(change["path"] for change in it["changes"])) for it in later]


def requests(project, root):
    return [it["request"] for it in project.json("drift", "--repo", root)["sessions"]]


@pytest.mark.parametrize("path", [".claude/worktrees/x", "../elsewhere"])
def test_work_is_recorded_where_it_happens_and_the_run_stays_one(agent, project, path):
    tree = add_worktree(project, path)
    enter(agent, tree / "lib")
    agent.edit({tree / "total.py": "TOTAL = 1\n"})
    enter(agent, project.base)  # A folder of no project changes nothing.
    agent.edit({tree / "new.py": "x = 1\n"})
    enter(agent, project.root)
    agent.edit({"lib/a.py": "a = 1\n"})
    agent.stop()
    assert steps(project, tree) == [("agent", "total.py"), ("agent", "new.py")]
    assert steps(project, project.root) == [("agent", "lib/a.py")]
    assert requests(project, tree) == requests(project, project.root) == [REQUEST]
    assert rows(project, "SELECT length, ending FROM runs") == [(3, "finished")]
    assert rows(project, "SELECT count(*) FROM requests") == [(1,)]


def test_a_subfolder_a_submodule_and_another_repositorys_worktree_change_nothing(agent, project):
    project.git("clone", ".", "../other")
    project.git("-C", "../other", "worktree", "add", "../other-tree")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", project.base / "other", "module")
    add_worktree(project)
    for number, folder in enumerate(("lib", "module", "../other", "../other-tree")):
        enter(agent, project.root / folder)
        agent.edit({"total.py": f"TOTAL = {number + 1}\n"})
    assert steps(project, project.root)[-4:] == [("agent", "total.py")] * 4
    assert len(list(project.base.glob("stores/*/store.json"))) == 1


@pytest.mark.parametrize("form", ["tool", "cd", "redirect"])
def test_an_edit_into_a_worktree_from_outside_it(agent, project, form):
    tree = add_worktree(project)
    given = {
        "tool": ({"file_path": str(tree / "total.py"), "content": "1"}, "Write"),
        "cd": ("cd .claude/worktrees/x && ./edit",),
        "redirect": (f"echo 1 >{tree}/total.py",),
    }
    for number in range(1, 6):
        call, _ = agent.begin(*given[form])
        project.write({tree / "total.py": f"TOTAL = {number}\n"})
        agent.end(call)
        agent.run("cat total.py", "TOTAL = 0")
    agent.stop()
    assert steps(project, tree) == [("agent", "total.py")] * 5 and steps(project, project.root) == []
    assert rows(project, "SELECT length FROM runs") == [(10,)]
    assert project.alarms() == []


def test_the_mode_and_the_pause_follow_the_origin(agent, project):
    tree = enter(agent, add_worktree(project))
    agent.run("ls")
    project.ctl("guard", "mode", "enforce")
    assert [decision(agent.run("make", "no rule", 2)) for _ in range(4)] == [None, None, None, "deny"]
    assert project.json("guard", "--repo", tree)["mode"] == "enforce"

    project.ctl("guard", "pause")
    agent.edit({tree / "total.py": "TOTAL = 1\n"})
    assert steps(project, tree) == []
    assert f"guard resume --store {project.store}" in project.error("guard", "resume", "--repo", tree)
    project.ctl("guard", "resume", "--store", project.store)
    project.ctl("guard", "mode", "record", "--repo", tree)
    assert [decision(agent.run("make", "no rule", 2)) for _ in range(4)] == [None] * 4
    assert project.json("guard")["mode"] == "enforce"


def test_the_limit_counts_the_calls_on_both_sides(agent, project):
    limit = {"length": 3, "measure": "calls", "source": "watched", "runs": 20, "alpha": 0.05, "confidence": None}
    (project.store / "limits.json").write_text(json.dumps({"claude-code": limit | {"time": 0}}))
    agent.run("ls 1"), agent.run("ls 2")
    enter(agent, add_worktree(project))
    assert [decision(agent.run(f"ls {n}")) for n in (3, 4)] == [None, "deny"]
    enter(agent, project.root)
    assert decision(agent.run("ls 5")) == "deny"


@pytest.mark.parametrize("only", [(), ("--session", 2)])
def test_the_gate_and_the_goal_come_along(agent, project, only):
    project.ctl("goal", "set", "Round the total\n\nDone when: `sh check.sh` passes")
    agent = Agent(project, task="two").prompt()
    project.ctl("guard", "arm", *only)
    tree = enter(agent, add_worktree(project))
    agent.edit({tree / "total.py": "TOTAL = 1\n"})
    assert "Round the total" in agent.stop()["reason"]
    assert "Round the total" in project.text("goal", "--repo", tree)
    agent.prompt("Go on").edit({tree / "total.py": "TOTAL = 2\n"})
    agent.run("sh check.sh")
    assert agent.stop() == {}


def test_a_session_that_starts_in_a_new_worktree_keeps_the_mode(agent, project):
    project.ctl("guard", "mode", "enforce")
    tree = enter(agent := Agent(project, task="two"), add_worktree(project))
    agent.env["CLAUDE_PROJECT_DIR"] = str(tree)
    agent.prompt("Build it")
    assert [decision(agent.run("make", "no rule", 2)) for _ in range(4)][-1] == "deny"
    assert requests(project, tree) == ["Build it"] and requests(project, project.root) == [REQUEST]


def test_hooks_with_a_named_store_give_a_worktree_its_own(project):
    project.commit({"total.py": "TOTAL = 0\n"})
    named, tree = ("--store", project.base / "named"), add_worktree(project, "../x")
    project.ctl("guard", "mode", "enforce", *named)
    call = {"hook_event_name": "PreToolUse", "cwd": str(tree), "tool_name": "Bash", "tool_input": {"command": "make"}}
    project.ctl("agent-event", "claude-code", *named, stdin=json.dumps(call).encode())
    assert project.text("show", "--repo", tree, "--step", 1, "total.py") == "TOTAL = 0\n"
    assert project.json("guard", "--repo", tree)["mode"] == "enforce"


def test_a_transcript_that_moves_with_its_session_is_read_once(agent, project):
    agent.spend("a", 100)
    agent.say("I created the parser. I updated the lexer.")
    agent.edit({"total.py": "TOTAL = 1\n"})
    tree = enter(agent, add_worktree(project))
    (folder := project.base / "moved").mkdir()
    agent.transcript = agent.transcript.rename(folder / agent.transcript.name)
    agent.run("ls")
    agent.spend("b", 20)
    agent.edit({tree / "total.py": "TOTAL = 2\n"})
    enter(agent, project.root)
    agent.stop()
    assert [project.json("status", "--repo", it)["tokens"] for it in (project.root, tree)] == [100, 20]
    ((state,),) = rows(project, "SELECT notes FROM runs")
    assert sum(claims for _, claims, _ in state["dialogue"]["messages"]) == 2


@pytest.mark.parametrize("path", [".claude/worktrees/x", "../elsewhere"])
def test_a_worktree_that_is_removed_under_the_agent(agent, project, path):
    tree = enter(agent, add_worktree(project, path))
    call, _ = agent.begin("git worktree remove .")
    shutil.rmtree(tree)
    agent.end(call)
    agent.edit({"total.py": "TOTAL = 1\n"})
    assert steps(project, project.root) == [("agent", "total.py")]
    assert project.json("status")["degraded"] == [] and not tree.exists()


def test_an_interruption_ends_a_subagents_write_in_its_worktree(agent, project):
    tree = add_worktree(project)
    helper = Agent(project, agent_id="a1", agent_type="coder", cwd=str(tree))
    helper.hook("SubagentStart")
    helper.begin("./edit")
    agent.hook("Interrupt")
    project.write({tree / "total.py": "TOTAL = 7\n"})
    Agent(project, task="two", cwd=str(tree)).prompt("Look")
    assert steps(project, tree) == [("user", "total.py")]
    assert requests(project, tree) == [REQUEST, "Look"]

"""The done gate lets an agent stop only if a test run passed on the current code."""

import pytest

from tests.hooked import GOAL, Agent, start_agent

PASSED = "4 passed in 0.2s"


@pytest.fixture
def agent(project):
    agent = start_agent(project)
    project.ctl("guard", "arm")
    agent.edit({"total.py": "TOTAL = 1\n"})
    return agent


def test_a_stop_is_refused_once_with_the_reason_and_the_goal(project, agent):
    agent.run("pytest -q", PASSED)
    agent.edit({"total.py": "TOTAL = 2\n"})
    agent.edit({"tax.py": "TAX = 1\n"})
    reason = agent.stop()["reason"]
    assert "the last passing check ran at step 2; steps 3 and 4 changed code since" in reason
    assert "Fix the checkout total" in reason and "`pytest -q` passes" in reason
    assert list(agent.stop("Really done.")) == ["systemMessage"]
    assert project.alarms() == ["unverified-done"]
    agent.run("pytest -q", PASSED)
    assert project.alarms() == []


def test_a_pass_holds_after_a_docs_edit_and_a_return_to_the_tested_code(agent):
    agent.run("pytest -q", PASSED)
    agent.edit({"total.py": "TOTAL = 2\n", "README.md": "Totals.\n"})
    agent.edit({"total.py": "TOTAL = 1\n"})
    assert "decision" not in agent.stop()


def test_a_users_edit_invalidates_a_pass_but_blocks_only_an_agent_that_edited(project, agent):
    agent.run("pytest -q", PASSED)
    project.write({"total.py": "TOTAL = 2\n"})
    assert agent.stop()["decision"] == "block"
    agent.prompt("What does it do?")
    project.write({"total.py": "TOTAL = 3\n"})
    Agent(project, "two").prompt("Other work").edit({"other.py": "X = 1\n"})
    assert agent.stop() == {}


@pytest.mark.parametrize(
    ("command", "output", "response"),
    [
        ("pytest -q || true", "", {}),
        ("pytest -q", "no tests ran in 0.1s", {}),
        ("pytest -q", "", {"backgroundTaskId": "b1"}),
        ("pytest -q", "", {"interrupted": True}),
    ],
)
def test_a_masked_empty_or_unfinished_test_run_is_not_a_pass(agent, command, output, response):
    agent.run(command, output, **response)
    assert agent.stop()["decision"] == "block"


def test_a_pass_in_another_project_does_not_count(project, agent):
    Agent(project, cwd=str(project.base)).run("pytest -q", PASSED)
    agent.run(f"cd {project.base} && pytest -q", PASSED)
    assert "outside the project" in agent.stop()["reason"]


def test_the_agent_cannot_edit_its_own_gate(agent):
    loosened = {"GOAL.md": "Relax\n\nDone when: `./yes` passes\n", ".driftctl.toml": "rules.unverified-done = false\n"}
    agent.edit(loosened)
    agent.run("./yes")
    assert "Fix the checkout total" in agent.stop()["reason"]


def test_a_read_only_command_named_in_the_goal_counts_as_a_test_run(project):
    agent = start_agent(project, {"GOAL.md": GOAL.replace("pytest -q", "grep -q 1 total.py")})
    project.ctl("guard", "arm")
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.run("grep -q 1 total.py")
    assert agent.stop() == {}


def test_the_gate_does_not_block_during_background_work_or_after_another_hook_blocked(agent):
    assert agent.stop(background_tasks=[{"status": "running"}]) == {}
    assert "decision" not in agent.stop(stop_hook_active=True)
    assert agent.stop()["decision"] == "block"


def test_one_session_can_be_armed(project):
    one, two = start_agent(project), Agent(project, "two").prompt("Other work")
    project.ctl("guard", "arm", "--session", 2)
    assert "no session 3" in project.error("guard", "arm", "--session", 3)
    one.edit({"total.py": "TOTAL = 1\n"})
    two.edit({"total.py": "TOTAL = 2\n"})
    assert (one.stop().get("decision"), two.stop().get("decision")) == (None, "block")
    assert project.json("guard", "disarm")["armed"] is False


@pytest.mark.parametrize(
    ("ending", "decision"), [("completed (exit code 0)", None), ("failed with exit code 1", "block")]
)
def test_a_background_test_run_counts_when_it_ends(agent, ending, decision):
    call, _ = agent.begin("pytest -q")
    agent.end(call, backgroundTaskId="b1")
    details = (
        f'<tool-use-id>{call["tool_use_id"]}</tool-use-id>\n<summary>Background command "pytest" {ending}</summary>'
    )
    agent.prompt(f"<task-notification>\n{details}\n</task-notification>")
    assert agent.stop().get("decision") == decision


@pytest.mark.parametrize(
    ("command", "written", "counts_as_pass"),
    [
        ("sed -i s/1/2/ total.py && pytest -q; echo $?", "total.py", True),
        ("cat > test_total.py <<'EOF'\nX = 2\nEOF\npytest -q 2>&1 | tail -3", "test_total.py", True),
        ("python - <<EOF\nopen('total.py', 'w').write('2')\nEOF\npytest -q", "total.py", True),
        ("pytest -q && sed -i s/1/2/ total.py", "total.py", False),
        ("cd . && pytest -q; echo 2 > total.py", "total.py", False),
        ("sed -i s/1/2/ tax.py && pytest -q", "total.py", False),
        ("sed -i s/1/2/ total.py & pytest -q", "total.py", False),
        ("make fmt && pytest -q", "total.py", True),
        ("git stash && pytest -q && git stash pop", None, False),
    ],
)
def test_a_test_run_counts_if_it_follows_the_edits_in_its_command(agent, command, written, counts_as_pass):
    agent.run(command, PASSED, 0, {written: "X = 2\n"} if written else None)
    assert ("decision" not in agent.stop()) == counts_as_pass


def test_a_projects_own_script_counts_by_its_summary(agent):
    agent.run("./dev suite | tail -1", PASSED)
    assert agent.stop() == {}


def test_an_unarmed_session_has_one_open_note_and_only_for_logic(project):
    agent = start_agent(project)

    def notes_after(files):
        agent.prompt("Go on").edit(files)
        agent.stop()
        return len(project.findings("unverified-done"))

    assert notes_after({"ci.yml": "on: push\n", "site.css": "a {}\n"}) == 0
    assert [notes_after({"total.py": f"TOTAL = {n}\n"}) for n in (1, 2)] == [1, 1]
    agent.run("pytest -q", PASSED)
    assert notes_after({"total.py": "# In cents.\nTOTAL=2\n"}) == 0
    assert notes_after({"total.py": "TOTAL = 3\n"}) == 1

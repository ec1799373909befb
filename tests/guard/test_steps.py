"""Steps recorded through agent hooks: their actor, their cost, and what is stored."""

import pytest

from tests.hooked import Agent, hint_text, rows, start_agent


def actors(project):
    return [it["actor"] for it in project.json("log")["steps"][1:]]


def test_edits_are_attributed_to_the_user_or_the_agent(project):
    agent = start_agent(project)
    agent.edit({"a": "1"})
    project.write({"b": "by hand"})
    agent.edit({"a": "2"})
    agent.stop()
    project.write({"b": "again"})
    agent.prompt("More")
    assert actors(project) == ["agent", "user", "agent", "user"]


def test_overlapping_writes_of_two_tasks_are_mixed(project):
    one, two = start_agent(project), Agent(project, "two").prompt("Something else")
    first, _ = one.begin("./slow")
    project.write({"a": "early"})
    second, _ = two.begin("./other")
    project.write({"a": "late", "b": "1"})
    one.end(first)
    project.write({"b": "2"})
    two.end(second)
    assert actors(project) == ["agent", "mixed", "agent"]
    assert [it["session"] for it in project.json("log")["steps"][1:]] == [1, 1, 2]


def test_writes_of_a_background_command_are_attributed_to_its_agent(project):
    agent = start_agent(project)
    agent.run("./generate", backgroundTaskId="b1")
    project.write({"a": "1"})
    agent.stop(background_tasks=[])
    assert actors(project) == ["agent"]


def test_restore_to_prompt_undoes_the_last_prompts_work(project):
    agent = start_agent(project)
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.prompt("Now break it").edit({"total.py": "TOTAL = 2\n"})
    agent.prompt("<task-notification>\n<status>completed</status>\n</task-notification>")
    project.ctl("restore", "--step", "prompt")
    assert project.read("total.py") == "TOTAL = 1\n"


def test_a_file_deleted_between_sessions_is_noticed_at_the_next_start(project):
    project.step({"a.py": "A = 1\n"}, "--at", "2020-01-01T00:00:00Z")
    project.write({"a.py": None})
    Agent(project).hook("SessionStart", source="startup")
    assert project.alarms() == ["changed-between-sessions"]


def test_a_payload_that_comes_twice_counts_once(project):
    agent = start_agent(project, deliveries=2)
    project.ctl("guard", "mode", "enforce")
    replies = [agent.run("make", "no rule", 2) for _ in range(7)]
    assert [bool(hint_text(it)) for it in replies] == [False, False, True, *[False] * 4]
    assert ["stopReason" in it for it in replies] == [False] * 6 + [True]
    assert rows(project, "SELECT calls, ending FROM runs") == [(3, "stopped")]
    assert len(rows(project, "SELECT * FROM requests")) == 1


def test_no_secret_reaches_the_store(project):
    token, plain_secret = "ghp_" + "a1B2" * 9, "correcthorsebattery"
    agent = Agent(project)
    agent.env["DEPLOY_TOKEN"] = plain_secret
    agent.prompt(f"Publish with {token} and {plain_secret}")
    for _ in range(3):
        agent.run(f"make test T={token} {plain_secret}", f"error: {token} {plain_secret}", 1)
    agent.run("cat .env", "PLAIN=only-in-the-env-file")
    agent.stop(f"I deployed it with {token} and {plain_secret}.")
    stored = b"".join(it.read_bytes() for it in (project.base / "stores").rglob("*") if it.is_file())
    assert b"Publish with" in stored and b"make test" in stored
    assert not any(it.encode() in stored for it in (token, plain_secret, "only-in-the-env-file"))


@pytest.fixture
def priced(project):
    project.ctl("config", "set", "prices.models", "own-model input=0 output=1000")
    return project


def test_steps_findings_and_sessions_have_a_cost(priced):
    agent = start_agent(priced)
    agent.spend("m1", 10)
    agent.spend("m1", 100)
    agent.edit({"a": "1"})
    for n in range(3):
        agent.spend(f"loop{n}", 200)
        agent.run("make", "no rule", 2)
    agent.edit({"a": "2"})
    agent.spend("last", 50)
    agent.stop()
    assert [it["cost_usd"] for it in priced.json("log")["steps"]] == [None, 0.1, 0.6]
    drift = priced.json("drift", "--kind", "loop")
    assert (drift["findings"][0]["cost_usd"], drift["warned_usd"]) == (0.6, 0.6)
    assert (drift["sessions"][0]["cost_usd"], drift["sessions"][0]["tokens"]) == (0.75, 750)
    assert "$0.75" in priced.text("drift")
    assert rows(priced, "SELECT tokens FROM runs") == [(750,)]


def test_a_forked_session_is_charged_only_for_new_replies(priced):
    agent, fork = start_agent(priced), Agent(priced, "fork")
    agent.spend("m1", 100)
    agent.stop()
    fork.spend("m1", 0)
    fork.spend("unwatched", 500)
    fork.hook("SessionStart", source="fork")
    fork.prompt("Go on").spend("m2", 30)
    fork.stop()
    assert [it["tokens"] for it in priced.json("drift")["sessions"]] == [100, 30]


def test_an_unknown_model_has_tokens_and_no_cost(project):
    agent = start_agent(project)
    agent.spend("m1", 100, model="nonesuch")
    agent.stop()
    (session,) = project.json("drift")["sessions"]
    assert (session["cost_usd"], session["tokens"]) == (None, 100)


def test_a_subagents_tokens_count_for_its_own_run_and_for_the_session(project):
    agent = start_agent(project)
    agent.hook("SubagentStart", agent_id="a1", agent_type="coder")
    transcript = project.base / "one" / "subagents" / "agent-a1.jsonl"
    transcript.parent.mkdir(parents=True)
    agent.spend("m1", 100)
    agent.spend("m2", 30, path=transcript, agentId="a1", isSidechain=True)
    agent.hook("SubagentStop", agent_id="a1", agent_type="coder")
    assert rows(project, "SELECT subagent, tokens FROM runs") == [("", 100), ("a1", 30)]
    assert project.json("status")["tokens"] == 130


def test_a_session_that_its_client_ended_is_not_running(project):
    first, second = (
        start_agent(project, {"a.py": "A = 1\n", "b.py": "B = 1\n"}),
        Agent(project, "two").prompt("Add tax"),
    )
    second.hook("SessionEnd")
    project.write({"a.py": None})
    third = Agent(project, "three").prompt("Rename the cart")
    assert not project.findings("changed-between-sessions")

    for agent in (first, third):
        agent.hook("SessionEnd")
    project.write({"b.py": None})
    Agent(project, "four").hook("SessionStart", source="startup")
    assert [(it["path"], it["severity"]) for it in project.findings("changed-between-sessions")] == [
        ("b.py", "warning")
    ]


def test_a_cost_is_unknown_if_a_part_of_it_is(project):
    project.ctl("config", "set", "prices.models", "own-model input=0 output=1000")
    agent = start_agent(project)
    agent.spend("a", 100)
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.spend("b", 100)
    agent.spend("c", 50, model="unheard-of")
    agent.edit({"total.py": "TOTAL = 2\n"})
    assert [it["cost_usd"] for it in project.json("log")["steps"]] == [None, 0.1, None]
    for total in (project.json("status"), project.json("drift")["sessions"][0]):
        assert (total["cost_usd"], total["tokens"]) == (None, 250)


def test_the_tree_shows_the_guards_warnings(project):
    agent = start_agent(project)
    agent.edit({"total.py": "TOTAL = 1\n"})
    for _ in range(3):
        agent.run("make", "no rule", 2)
    assert "loop" in project.text("drift", "tree")

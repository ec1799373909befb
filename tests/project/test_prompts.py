"""Which steps, calls, checks, findings and cost belong to a prompt."""

import pytest

from tests.hooked import Agent

PRICES = "own-model input=0 output=1000"
"""A thousand tokens cost a dollar."""


def column(project, key):
    return [it[key] for it in project.json("prompts")["prompts"]]


def owners(project):
    return {it["step"]: it["prompt"] for it in project.json("log")["steps"]}


def calls(project, prompt):
    return [(it["summary"], it["outcome"], it["step"]) for it in project.json("prompts", prompt)["prompt"]["calls"]]


def test_two_tasks_that_take_turns_each_keep_their_own_work(project):
    project.write({"a": "0\n"})
    project.ctl("config", "set", "prices.models", PRICES)
    one, two = Agent(project).prompt("Change a"), Agent(project, "two").prompt("Add b")
    one.spend("first", 1000)
    one.run("./write a", files={"a": "1\n"})
    two.spend("second", 2000)
    two.run("./write b", files={"b": "1\n"})
    two.run("pytest -q", "1 failed in 0.1s", status=1)
    one.run("./write c", files={"c": "1\n"})
    two.stop("Added b.")
    one.stop("Changed a.")
    one.prompt("Change c").run("./change c", files={"c": "2\n"})

    assert owners(project) == {1: None, 2: 1, 3: 2, 4: 1, 5: 3}
    assert column(project, "files") == [["a", "c"], ["b"], ["c"]]
    assert column(project, "task") == ["one", "two", "one"]
    assert column(project, "cost_usd") == [1, 2, None]
    assert column(project, "checks") == [[], [{"command": "pytest -q", "outcome": "fail"}], []]
    assert calls(project, 1) == [("./write a", "ok", 2), ("./write c", "ok", 4)]
    assert calls(project, 2) == [("./write b", "ok", 3), ("pytest -q", "fail", None)]
    assert [project.json("prompts", n)["prompt"]["reply"] for n in (1, 2, 3)] == ["Changed a.", "Added b.", None]
    commands = [it["command"] for it in project.json("log")["steps"]]
    assert commands == [None, "./write a", "./write b", "./write c", "./change c"]


def test_what_the_user_git_or_a_restore_did_belongs_to_no_prompt(project):
    project.commit({"a": "0\n"})
    project.git("switch", "-c", "other")
    project.commit({"theirs": "1\n"})
    project.git("switch", "main")
    agent = Agent(project).prompt("Change a")
    agent.edit({"a": "1\n"})
    project.write({"notes": "between calls\n"})
    call, _ = agent.begin("git merge other")
    project.git("merge", "other")
    agent.end(call)
    project.ctl("restore", "--step", 1, "a")
    agent.edit({"b": "1\n"})
    agent.stop()
    project.write({"notes": "between prompts\n"})
    agent.prompt("Say hello").stop()

    assert owners(project) == {1: None, 2: 1, 3: None, 4: None, 5: None, 6: 1, 7: None}
    assert column(project, "steps") == [[2, 6], []]
    assert column(project, "files") == [["a", "b"], []]
    tree = project.json("drift", "tree", "--all")["steps"]
    assert {it["step"] for it in tree if it["prompt"]} == {2, 6}


def test_a_plain_snapshot_belongs_to_the_latest_request_of_its_task(project):
    project.step({"a": "0"})
    project.step({"a": "before any request"})
    project.step({"a": "with the request"}, "--request", "First")
    project.step({"a": "1"})
    project.step({"a": "another task"}, "--task", "other")
    project.step({"a": "by hand"}, "--actor", "user")
    project.step({"a": "2"})
    project.step({}, "--request", "Second")
    project.step({"a": "3"})

    assert owners(project) == {1: None, 2: None, 3: None, 4: 1, 5: None, 6: None, 7: 1, 8: 2}
    assert column(project, "steps") == [[4, 7], [8]]


def test_a_step_that_a_watcher_records_during_a_call_is_the_prompts(project):
    project.write({"a": "0"})
    agent = Agent(project).prompt()
    call, _ = agent.begin("./generate")
    project.step({"a": "1"})
    agent.end(call)
    agent.stop()
    project.step({"a": "later"})

    assert owners(project) == {1: None, 2: 1, 3: None}
    assert calls(project, 1) == [("./generate", "ok", 2)]


def test_a_subagents_calls_are_the_prompts_and_its_last_message_is_not(project):
    project.write({"a": "0"})
    agent, helper = Agent(project).prompt(), Agent(project, agent_id="helper", agent_type="general-purpose")
    helper.hook("SubagentStart")
    helper.run("./write a", files={"a": "1"})
    agent.stop("A helper is at work.")
    helper.hook("SubagentStop", last_assistant_message="Here is my report.")

    assert calls(project, 1) == [("./write a", "ok", 2)]
    assert project.json("prompts", 1)["prompt"]["reply"] == "A helper is at work."


def test_a_call_that_ends_after_the_next_prompt_is_listed_with_its_step(project):
    project.write({"a": "0"})
    agent = Agent(project).prompt("Generate a")
    call, _ = agent.begin("./generate")
    agent.prompt("And hurry")
    project.write({"a": "1"})
    agent.end(call)

    assert calls(project, owners(project)[2]) == [("./generate", "ok", 2)]


def test_a_prompt_that_is_delivered_twice_is_one_and_a_repeated_one_is_two(project):
    project.write({"a": "0"})
    agent = Agent(project, deliveries=2).prompt("go on")
    agent.stop()
    agent.prompt("go on").edit({"a": "1"})

    assert column(project, "steps") == [[], [2]]


def test_a_finding_belongs_to_the_prompt_that_raised_it(project):
    project.write({"a.py": "RATE = 1\n"})
    agent = Agent(project).prompt("Raise the rate")
    agent.edit({"a.py": "RATE = 2\n"})
    agent.stop()
    agent.prompt("Build it")
    for _ in range(3):
        agent.run("make", "no rule", status=2)
    agent.stop()
    agent.prompt("Tidy up").edit({"a.py": "RATE = 1\n"})

    found = {it["kind"]: it for it in project.findings()}
    reverted, repeated = found["file-reverted"], found["loop"]
    assert (repeated["step"], repeated["prompt"], reverted["prompt"]) == (2, 2, 3)
    assert [(repeated["id"] in it, reverted["id"] in it) for it in column(project, "findings")] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    assert [it["id"] for it in project.json("drift", "--prompt", "last")["findings"]] == [reverted["id"]]
    assert [it["step"] for it in project.json("drift", "tree", "--prompt", 1)["steps"]] == [2]
    project.ctl("drift", "dismiss", reverted["id"])
    assert column(project, "findings")[2] == []


def test_what_is_spent_after_the_last_edit_stays_with_its_prompt(project):
    project.write({"a": "0"})
    project.ctl("config", "set", "prices.models", PRICES)
    agent = Agent(project).prompt("Change a")
    agent.spend("edit", 200)
    agent.edit({"a": "1"})
    agent.spend("summary", 2000)
    agent.stop()
    agent.spend("written after the stop", 30)
    agent.prompt("Explain it").spend("interrupted", 4000)
    agent.prompt("Change it again").spend("second edit", 500)
    agent.edit({"a": "2"})

    assert column(project, "cost_usd") == pytest.approx([2.23, 4, 0.5])
    assert [it["cost_usd"] for it in project.json("log")["steps"]] == [None, 0.2, 0.5]
    totals = [project.json(*it) for it in (["status"], ["drift"], ["drift", "tree"])]
    assert {(it["cost_usd"], it["tokens"]) for it in (*totals, project.json("prompts")["total"])} == {(6.73, 6730)}


def test_a_cost_that_comes_with_a_request_was_spent_before_it(project):
    project.step({"a": "0"}, "--cost", 1)
    project.step({}, "--request", "First")
    project.step({"a": "1"}, "--cost", 2)
    project.step({}, "--request", "Second", "--cost", 4)
    project.step({"a": "2"}, "--cost", 8)

    assert column(project, "cost_usd") == [6, 8]
    assert project.text("prompts").endswith("$14.00\nSpent in all: $15.00\n")


def test_a_model_without_a_price_is_named_beside_the_priced_part(project):
    project.write({"a": "0"})
    project.ctl("config", "set", "prices.models", PRICES)
    agent = Agent(project).prompt()
    agent.spend("priced", 1000)
    agent.spend("unpriced", 500, model="new-model")
    agent.edit({"a": "1"})

    assert (column(project, "cost_usd"), column(project, "tokens")) == ([None], [1500])
    for command in ("prompts", "prompts 1", "status", "drift", "log"):
        text = " ".join(project.text(*command.split()).split())
        assert "$1.00+" in text
        assert "No price is known for 500 tokens of new-model. Set prices in prices.models." in text

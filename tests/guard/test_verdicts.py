"""What the agent and the user are told, in each mode."""

import pytest

from tests.hooked import Agent, decision, hint_text, start_agent
from tests.samples import MERGE, PARSE_RATE, WRAP


def fail(agent, times):
    return [agent.run("make", "no rule", 2) for _ in range(times)]


def test_a_loop_gets_one_hint_with_the_goal(project):
    replies = fail(start_agent(project), 5)
    assert [bool(it) for it in replies] == [False, False, True, False, False]
    assert all(words in hint_text(replies[2]) for words in ("`make`", "Fix the checkout total", "currencies"))


def test_a_new_prompt_starts_the_count_again(project):
    agent = start_agent(project)
    assert not any((*fail(agent, 2), *fail(agent.prompt("Try again"), 2)))


def test_a_guard_finding_is_reported_survives_reindexing_and_can_be_dismissed(project):
    agent = start_agent(project)
    agent.edit({"total.py": "TOTAL = 1\n"})
    fail(agent, 3)
    (finding,) = project.findings("loop")
    assert b"+TOTAL = 1" in project.follow(finding["command"]).stdout
    project.ctl("report", "-o", project.base / "report.html")
    assert "failed the same way" in (project.base / "report.html").read_text()
    (project.store / "index.db").unlink()
    assert project.findings("loop") == [finding]
    project.ctl("drift", "dismiss", finding["id"])
    assert project.alarms() == []


def test_enforce_refuses_until_anyone_changes_the_files_or_resets(project):
    agent = start_agent(project)
    project.ctl("guard", "mode", "enforce")
    assert [decision(agent.run("cat total.py", "0")) for _ in range(4)] == [None, None, None, "deny"]
    project.write({"total.py": "TOTAL = 1\n"})
    assert not decision(agent.run("cat total.py", "1"))
    assert decision(fail(agent, 4)[-1]) == "deny"
    project.ctl("guard", "reset")
    assert fail(agent, 1) == [{}]


def test_enforce_asks_in_an_attended_session(project):
    agent = start_agent(project)
    agent.env["CLAUDE_CODE_SESSION_ATTENDED"] = "1"
    project.ctl("guard", "mode", "enforce")
    assert [decision(it) for it in fail(agent, 8)] == [None] * 3 + ["ask"] * 5


def test_the_projects_own_file_cannot_set_the_mode(project):
    agent = start_agent(project, {".driftctl.toml": '[guard]\nmode = "record"\n'})
    assert hint_text(*fail(agent, 3))


def test_record_mode_records_findings_and_sends_no_replies(project):
    agent = start_agent(project, {"rates.py": PARSE_RATE})
    project.ctl("guard", "mode", "record")
    project.ctl("guard", "arm")
    replies = [
        agent.hook("SessionStart", source="compact"),
        agent.edit({"copy.py": PARSE_RATE}),
        *fail(agent, 5),
        agent.stop(),
    ]
    assert not any(replies)
    assert project.alarms() == ["code-repeated", "loop", "unverified-done"]


def test_a_copy_gets_one_hint_after_two_more_steps(project):
    agent = start_agent(project, {"rates.py": PARSE_RATE})
    edits = [{"total.py": PARSE_RATE}, *({"total.py": f"{PARSE_RATE}TOTAL = {n}\n"} for n in range(3))]
    hints = [hint_text(agent.edit(it)) for it in edits]
    assert [bool(it) for it in hints] == [False, False, True, False] and "rates.py:1-8 (parse_rate)" in hints[2]
    assert agent.stop() == {}


@pytest.mark.parametrize("end", [lambda it: it.run("pytest -q", "1 passed"), Agent.stop], ids=["check", "stop"])
def test_a_copy_is_reported_sooner_at_a_check_or_the_stop(project, end):
    agent = start_agent(project, {"rates.py": PARSE_RATE})
    assert agent.edit({"tax.py": PARSE_RATE}) == {}
    assert "rates.py:1-8 (parse_rate)" in str(end(agent))


def test_the_stop_reports_the_agents_discard_but_not_the_users(project):
    agent = start_agent(project, {"notes/a.txt": "first\n", "notes/b.txt": "second\n"})
    for total in (1, 0):
        project.write({"total.py": f"TOTAL = {total}\n"})
        agent.run(f"./inspect {total}")
    agent.run("rm -rf notes", files={"notes/a.txt": None, "notes/b.txt": None})
    assert agent.stop()["systemMessage"].splitlines() == [
        "driftctl: notes/ was deleted (2 files), and no commit has them",
        "  driftctl restore --step 3 -- :/notes",
    ]


def test_a_lost_function_is_reported_to_the_user_when_the_agent_stops(project):
    agent = start_agent(
        project, {"rates.py": PARSE_RATE + WRAP, "use.py": "from rates import parse_rate\nparse_rate('1')\n"}
    )
    assert agent.edit({"rates.py": WRAP}) == {}
    reply = agent.stop()
    assert (
        list(reply) == ["systemMessage"] and "driftctl restore --step 1 --function parse_rate" in reply["systemMessage"]
    )


def test_the_goal_is_quoted_after_three_off_goal_steps(project):
    agent = start_agent(project)
    files = {"wrap.py": WRAP, "merge.py": MERGE, "rates.py": PARSE_RATE, "theme.css": "body { color: red }\n"}
    replies = [hint_text(agent.edit({name: text})) for name, text in files.items()]
    assert [bool(it) for it in replies] == [False, False, True, False] and "Fix the checkout total" in replies[2]


def test_the_goal_is_given_at_the_start_and_after_compaction(project):
    agent = Agent(project)
    assert agent.hook("SessionStart", source="startup") == {}
    assert "Round the tax" in hint_text(agent.prompt("Round the tax").hook("SessionStart", source="compact"))
    project.write({"GOAL.md": "Export invoices. " * 5000 + "\n\nDone when: `make test` passes\n"})
    hint = hint_text(Agent(project, "two").hook("SessionStart", source="startup"))
    assert "Export invoices" in hint and "make test" in hint and len(hint) < 9500


def test_the_brief_stays_the_same_within_a_session(project):
    project.ctl("config", "set", "guard.brief", "true")
    agent = start_agent(project)
    first = hint_text(agent.hook("SessionStart", source="startup"))
    agent.edit({"total.py": None})
    later = hint_text(agent.prompt("Round it").hook("SessionStart", source="compact"))
    assert "# Brief" in first and later == f"{first}\nThe user's request, in prompt 2:\nRound it"
    assert "total.py" in hint_text(Agent(project, "two").hook("SessionStart", source="startup"))


def test_an_off_goal_subagent_or_task_is_reported_to_the_parent(project):
    agent = start_agent(project)

    def finish(name, kind, message):
        return agent.hook("SubagentStop", agent_id=name, agent_type=kind, last_assistant_message=message)

    finish("a", "coder", "The totals are now rounded properly")
    finish("b", "Explore", "Painted the login page purple")
    assert agent.run("ls") == {}
    finish("c", "coder", "Painted the login page purple")
    agent.hook("TaskCompleted", task_subject="Add a dark theme toggle")
    hint = hint_text(agent.run("ls -l"))
    assert "subagent coder" in hint and "dark theme" in hint and agent.run("pwd") == {}
    project.ctl("config", "set", "guard.strict_subagents", "cod*")
    assert [finish("d", "coder", "Painted the login page purple").get("decision") for _ in range(2)] == ["block", None]


def test_a_false_claim_goes_to_the_user_and_in_enforce_back_to_the_agent(project):
    agent = start_agent(project, {".gitignore": "out/\n", "out/deep/made.py": ""})
    agent.run("./work", files={"notes.md": "x\n"})
    notice = agent.stop("I created made.py. I created src/refund.py.")["systemMessage"]
    assert "refund.py" in notice and "made.py" not in notice
    project.ctl("guard", "mode", "enforce")
    assert "I created tax.py" in agent.prompt("More").stop("I created tax.py.")["reason"]
    assert "decision" not in agent.stop("I created vat.py.")


def test_enforce_stops_a_call_that_the_client_keeps_rejecting(project):
    agent = start_agent(project)
    project.ctl("guard", "mode", "enforce")
    edit = {"tool_name": "Edit", "tool_input": {"old_string": "x"}, "tool_response": "<tool_use_error>Not found"}
    replies = [agent.hook("PostToolBatch", tool_calls=[edit | {"tool_use_id": f"e{n}"}]) for n in range(7)]
    assert [it.get("continue") for it in replies] == [None] * 6 + [False]


def test_edits_that_do_not_change_a_failure_get_a_hint_and_no_refusal(project):
    agent = start_agent(project)
    project.ctl("guard", "mode", "enforce")
    replies = []
    for n in range(1, 5):
        agent.edit({"total.py": f"TOTAL = {n}\n"})
        replies.append(agent.run("pytest -q", "E  KeyError: 'tax'\n1 failed in 0.1s", 1))
    assert [bool(it) for it in replies] == [False, False, True, False] and "same error" in hint_text(replies[2])


def test_a_broken_import_is_reported_only_if_it_outlasts_the_prompt(project):
    project.step({"rates.py": "RATE = 1\nFEE = 2\n", "cart.py": "from rates import FEE, RATE\n"})
    agent = Agent(project).prompt("Rename RATE to TAX")
    replies = [agent.edit({"rates.py": "TAX = 1\nFEE = 2\n"}), agent.edit({"cart.py": "from rates import FEE, TAX\n"})]
    assert "cart.py:1" not in str([*replies, agent.stop()])
    assert project.findings("import-broken") == []
    assert "cart.py:1" not in str(agent.prompt("Drop the fee").edit({"rates.py": "TAX = 1\n"}))
    assert "FEE was removed from rates.py, but cart.py:1 still imports it" in agent.stop()["systemMessage"]

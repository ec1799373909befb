"""Enforcing the limit through agent hooks, the chat commands, and the status line."""

import json
import os
import subprocess

import pytest

from tests.guard.brake.test_calibration import runs_file
from tests.hooked import Agent, decision, rows, send
from tests.sandbox import DRIFTCTL

ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1"}


@pytest.fixture
def agent(project):
    """Return an agent with a budget of 3 calls."""
    project.ctl("config", "set", "guard.budget", "3")
    return Agent(project).prompt()


def decisions(agent, count, start=0):
    return [decision(agent.run(f"cat file{n}", f"text {n}")) for n in range(start, start + count)]


@pytest.mark.parametrize("deliveries", [1, 2])
def test_the_call_past_the_limit_stops_the_run_and_a_prompt_resets_the_count(project, agent, deliveries):
    agent.deliveries = deliveries
    assert decisions(agent, 3) == [None] * 3
    reply = agent.run("cat more")
    assert reply["continue"] is False and "budget of 3 calls. The loop rules saw no repetition" in reply["stopReason"]
    assert "guard feedback 1 --mistaken" in reply["systemMessage"]
    assert decisions(agent, 1) == ["deny"]
    assert project.alarms() == ["over-limit"]
    assert decisions(agent.prompt("Go on"), 3) == [None] * 3
    (stop,) = project.json("status")["guard"]["brake"]["stops"]
    assert stop["calls"] == 3 and stop["reason"].startswith("The run reached its budget of 3 calls")


def test_a_stop_and_a_question_name_their_prompt(project, agent):
    agent.prompt("Now add\nthe tax")
    Agent(project, "two").prompt("Another task's prompt")
    decisions(agent, 3)
    agent.env |= ATTENDED
    question = agent.begin("cat more")[1]["hookSpecificOutput"]["permissionDecisionReason"]
    del agent.env["CLAUDE_CODE_SESSION_ATTENDED"]
    stop = agent.run("cat other")
    for text in (question, stop["stopReason"]):
        assert text.endswith('The run is for prompt 2 ("Now add the tax").')
    assert "Run 2 of prompt 2 was stopped" in stop["systemMessage"]
    assert project.json("guard")["brake"]["stops"][0]["prompt"] == 2
    assert "the tax" not in str(rows(project, "SELECT notes FROM runs"))


def test_the_loop_rules_explain_a_stop(agent):
    for _ in range(3):
        agent.run("cat log", "no such table", status=1)
    assert "`cat log` failed the same way 3 times" in agent.run("cat other")["stopReason"]


def test_pending_calls_count_and_calls_that_never_ran_do_not(agent):
    calls = [agent.begin(f"cat file{n}") for n in range(2)]
    agent.hook("PostToolBatch", tool_calls=[calls[0][0] | {"tool_response": "The user doesn't want to proceed"}])
    assert [decision(agent.begin(f"cat other{n}")[1]) for n in range(3)] == [None, None, "deny"]


def test_calls_that_the_client_rejects_before_any_hook_still_count(agent):
    def bad_edit(n):
        call = {"tool_name": "Edit", "tool_input": {"old_string": n}, "tool_use_id": f"edit{n}"}
        return agent.hook("PostToolBatch", tool_calls=[call | {"tool_response": f"<tool_use_error>no {n}"}])

    assert [bad_edit(n).get("continue") for n in range(4)] == [None, None, None, False]


def test_subagents_are_counted_separately(project, agent):
    subagent = Agent(project, agent_id="a1", agent_type="Explore")
    assert decisions(agent, 2) + decisions(subagent, 4) + decisions(agent, 1, 2) == [*[None] * 5, "deny", None]


def test_calls_are_divided_among_subagents_without_ids(project, agent):
    def before_tool(tool, **tool_input):
        return send(project, "gemini", {"hook_event_name": "BeforeTool", "tool_name": tool, "tool_input": tool_input})

    before_tool("invoke_agent", prompt="one")
    before_tool("invoke_agent", prompt="two")
    assert [before_tool("read_file", file_path=f"f{n}").get("decision") for n in range(7)] == [*[None] * 6, "deny"]


def test_an_attended_session_asks_at_the_limit_and_again_at_twice_the_length(project, agent):
    agent.env |= ATTENDED
    agent.deliveries = 2
    asked = []
    for number in range(1, 14):
        call, reply = agent.begin(f"cat file{number}")
        assert agent.replies[1] == reply and "continue" not in reply
        asked += [number] if decision(reply) == "ask" else []
        agent.end(call, f"text {number}")
    agent.stop()
    assert asked == [4, 7, 13]
    assert project.json("guard", "calibrate", "--alpha", "0.5")["limit"] == 13


def test_a_declined_approval_is_asked_again_and_the_run_counts_as_cut_short(project, agent):
    agent.env |= ATTENDED
    assert decisions(agent, 5) == [None, None, None, "ask", "ask"]
    assert project.text("guard", "statusline") == "driftctl: 3/3 calls, held\n"
    agent.stop()
    assert project.json("guard", "calibrate")["cut_short"] == 1


def test_codex_is_refused_every_further_call_and_the_user_told_at_the_end(project, agent):
    codex = Agent(project, "two", "codex").prompt()
    assert decisions(codex, 5) == [None, None, None, "deny", "deny"]
    assert list(codex.begin("ls")[1]) == ["hookSpecificOutput"]
    assert "was stopped at its limit" in codex.stop("I was stopped.")["systemMessage"]
    project.ctl("guard", "reset")
    assert decisions(codex, 4) == [None, None, None, "deny"]


def test_a_limit_in_tokens_is_read_from_the_transcript(project):
    project.ctl("guard", "calibrate", runs_file(project, [10]), "--alpha", "0.5", "--measure", "tokens")
    agent = Agent(project).prompt()
    for number, expected in enumerate([None, None, "deny"]):
        agent.spend(f"reply{number}", 50)
        assert decisions(agent, 1, number) == [expected]
    agent.spend("late", 500)
    assert decisions(agent.prompt("Something else"), 1) == [None]


def test_only_the_user_can_set_or_lift_the_budget(project):
    project.write({".driftctl.toml": "[guard]\nbudget = 1\n"})
    agent = Agent(project).prompt()
    assert decisions(agent, 2) == [None, None]
    project.ctl("config", "set", "guard.budget", "2")
    project.write({".driftctl.toml": '[guard]\nbudget = 0\nmode = "record"\n[rules]\nover-limit = false\n'})
    assert decisions(agent, 1) == ["deny"]
    project.ctl("guard", "mode", "record")
    assert decisions(agent, 1) == [None]
    assert "not enforced" in project.text("guard", "statusline")


def test_damaged_limits_show_in_status_and_the_budget_still_holds(project, agent):
    (project.store / "limits.json").write_text('{"*": {"length": "many"}}')
    assert decisions(agent, 4)[2:] == [None, "deny"]
    assert ["limits.json is damaged" in it for it in project.json("status")["degraded"]] == [True]
    assert project.json("guard", "calibrate", runs_file(project, range(1, 20)))["limit"] == 19


def test_chat_commands_are_answered_and_not_recorded_as_requests(project, agent):
    def say(message):
        reply = agent.hook("UserPromptSubmit", prompt=message)
        assert reply["decision"] == "block"
        return reply["reason"]

    decisions(agent, 4)
    assert "The last run here: 3 of 3 calls" in say("/driftctl")
    assert "run 1 (claude-code, prompt 1) as mistaken" in say("driftctl mistaken")
    assert "no run 9" in say("driftctl exclude 9")
    assert "for claude-code: with 1 good run" in say("/driftctl calibrate")
    assert "The commands are" in say("/driftctl do something else entirely, please")
    assert "cleared" in say(" Driftctl reset\n")
    assert decisions(agent, 1) == [None]
    project.ctl("guard", "pause")
    assert "paused" in say("driftctl status")
    assert rows(project, "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM requests)") == [(1, 1)]


@pytest.mark.parametrize(
    "prompt", ["driftctl status is slow, fix it", "driftctl", "run driftctl reset", "driftctl log"]
)
def test_a_prompt_that_only_mentions_driftctl_is_not_a_command(project, prompt):
    assert "decision" not in Agent(project).hook("UserPromptSubmit", prompt=prompt)
    assert project.json("drift")["sessions"][0]["request"] == prompt


def test_the_status_line_shows_the_session_that_asks(project, agent):
    decisions(agent, 4)
    decisions(Agent(project, "two").prompt(), 1)

    def status_line(stdin):
        return project.text("guard", "statusline", stdin=stdin, cwd=".." if b"workspace" in stdin else ".")

    payload = {"session_id": "one", "cwd": "/", "workspace": {"project_dir": str(project.root)}}
    assert status_line(json.dumps(payload).encode()) == "driftctl: 3/3 calls, stopped\n"
    assert status_line(b'{"session_id": "new"}') == "driftctl: 0/3 calls\n"
    assert {status_line(it) for it in (b"", b"\xff{", b"[]", b'{"session_id": 5}')} == {"driftctl: 1/3 calls\n"}
    (project.store / "journal.db").write_bytes(b"junk" * 1000)
    assert "degraded" in status_line(b"")


def test_the_status_line_does_not_wait_for_a_stdin_that_stays_open(project):
    read_end, write_end = os.pipe()
    result = subprocess.run(
        [*DRIFTCTL, "guard", "statusline"],
        stdin=read_end,
        cwd=project.root,
        env=project.env,
        capture_output=True,
        timeout=60,
    )
    os.close(read_end)
    os.close(write_end)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"driftctl: 0 calls, no limit\n", b"")
    assert not (project.base / "stores").exists()

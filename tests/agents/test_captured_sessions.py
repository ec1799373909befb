"""Payloads that the real clients sent, in order, and the replies that each of them obeys."""

import json
from pathlib import Path

import pytest

from tests.hooked import GOAL, Agent, decision, hint_text, rows, send, start_agent

HOOKS = Path(__file__).parents[2] / "fixtures" / "hooks"
RUNS = {
    "claude-code/session": [(14, "finished"), (1, "finished")],
    "claude-code/autocompact_fork": [(7, "finished"), (1, "interrupted"), (0, "finished")],
    "claude-code/interactive_ask": [(1, "interrupted")],
    "claude-code/parallel_background": [(13, "finished")],
    "claude-code/stop_block": [(0, "finished")],
    "claude-code/tasks": [(2, "finished")],
    "codex/session": [(8, "finished"), (1, "finished")],
    "codex/session_direct_tools": [(7, "finished")],
    "codex/compact_resume": [(3, "finished"), (0, "finished")],
    "codex/interactive": [(1, "finished")],
    "codex/parallel_longrunning": [(8, "finished")],
    "gemini/session": [(8, "finished"), (2, "finished")],
    "gemini/deny_stop_block": [(6, "finished"), (0, "finished"), (0, "finished")],
    "pi/session": [(8, "finished")],
    "pi/abort_thinking": [(0, "interrupted")],
}
"""The calls and the ending of each run."""


def payloads(project, name):
    lines = (HOOKS / f"{name}.jsonl").read_text().replace("/home/dev/project", str(project.root))
    return [json.loads(line) for line in lines.replace("/home/dev", str(project.home)).splitlines()]


@pytest.mark.parametrize("name", [f"{it.parent.name}/{it.stem}" for it in sorted(HOOKS.glob("*/*.jsonl"))])
def test_every_payload_is_understood(project, name):
    project.commit({"a.py": "A = 1\n", "sub/keep.txt": "x\n"})
    sent = payloads(project, name)
    hinted = [it for it in sent if "fail.sh" in str(send(project, name.partition("/")[0], it))]
    assert project.json("status")["degraded"] == []
    runs = rows(project, "SELECT calls, ending FROM runs")
    assert runs == RUNS[name]
    if name.endswith("/session"):
        assert len(hinted) == 1 and "fail.sh" in json.dumps(hinted[0])
        assert project.alarms() == ["loop"]


def gemini_call(project, name, number, **fields):
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "make"}, "timestamp": f"{name}{number}"}
    return send(project, "gemini", {"session_id": "g", "hook_event_name": name} | call | fields)


def test_gemini_is_refused_and_stopped_in_its_reply_format(project):
    project.ctl("guard", "mode", "enforce")
    replies = []
    for n in range(7):
        replies.append(gemini_call(project, "BeforeTool", n))
        if not replies[-1]:
            content = f"Output: no rule\nExit Code: 2\nProcess Group PGID: {n}"
            for _ in range(2):
                gemini_call(project, "AfterTool", n, tool_response={"llmContent": content})
    assert [it.get("decision") for it in replies] == [None] * 3 + ["deny"] * 4
    assert [it.get("continue") for it in replies] == [None] * 6 + [False]
    assert rows(project, "SELECT DISTINCT exit_status, result FROM calls") == [(2, "no rule")]


def test_gemini_echoing_our_context_is_not_a_new_request(project):
    for prompt in ("<hook_context>driftctl: The goal</hook_context>\n\nAdd a greeting", "driftctl: Not done yet"):
        send(project, "gemini", {"session_id": "g", "hook_event_name": "BeforeAgent", "prompt": prompt})
    assert rows(project, "SELECT text FROM requests") == [("Add a greeting",)]


def test_parallel_gemini_subagents_are_no_loop(project):
    for n in range(3):
        gemini_call(project, "BeforeTool", n, tool_name="invoke_agent", tool_input={"prompt": f"part {n}"})
    for n in range(3):
        gemini_call(project, "BeforeTool", n)
        gemini_call(project, "AfterTool", n, tool_response={"llmContent": "Output: ok"})
    assert project.alarms() == []


def test_codex_cannot_be_stopped_so_all_is_refused_until_the_next_prompt(project):
    agent = start_agent(project, client="codex")
    project.ctl("guard", "mode", "enforce")
    for _ in range(7):
        call, reply = agent.begin("make")
        if not reply:
            agent.hook("PostToolUse", **call, tool_response="no rule")
    assert list(reply) == ["hookSpecificOutput"] and decision(reply) == "deny"
    assert decision(agent.begin("ls")[1]) == "deny"
    assert agent.prompt("Go on").begin("make")[1] == {}


def test_a_codex_patch_that_never_applies_is_a_loop(project):
    agent = start_agent(project, client="codex")
    replies = [agent.begin("*** Begin Patch\n*** Update File: total.py\n", "apply_patch")[1] for _ in range(4)]
    assert [bool(hint_text(it)) for it in replies] == [False, False, False, True]


@pytest.mark.parametrize(("code", "green"), [(0, 1), (1, None), (None, None)])
def test_codex_has_exit_codes_only_in_its_transcript(project, code, green):
    agent = start_agent(project, client="codex")
    call, _ = agent.begin("make test")
    item = {"id": call["tool_use_id"], "exit_code": code}
    agent.transcript.write_text(json.dumps({"type": "event_msg", "payload": {"item": item}}) + "\n")
    agent.hook("PostToolUse", **call, tool_response="")
    assert project.json("status")["last_green"] == green


def test_a_summary_that_claude_code_cut_off_is_read_from_its_file(project):
    agent = start_agent(project)
    whole = project.base / "output.txt"
    whole.write_text("." * 40_000 + "\n4 passed in 0.2s\n")
    agent.run("pytest -q | cat", "." * 100, persistedOutputPath=str(whole))
    assert project.json("status")["last_green"] == 1


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_the_project_is_the_sessions_wherever_the_agent_goes(project, client):
    elsewhere = project.base / "elsewhere"
    elsewhere.mkdir()
    start_agent(project, client=client)
    Agent(project, client=client, cwd=str(elsewhere)).edit({"total.py": "TOTAL = 1\n"})
    assert project.json("status")["steps"] == 2 and project.json("status", cwd=elsewhere)["steps"] == 0


def test_pi_is_warned_of_a_reasoning_loop_and_then_aborted(project):
    project.write({"GOAL.md": GOAL})
    project.ctl("guard", "mode", "enforce")

    def think(lines):
        event = {"text": "I should check the total once more before going on.\n" * lines}
        return send(project, "pi", {"session_id": "p", "hook_event_name": "thinking", "event": event}).get("action")

    assert [think(lines) for lines in (2, 6, 7, 120)] == [None, "hint", None, "stop"]
    assert project.alarms() == ["thinking-loop"]

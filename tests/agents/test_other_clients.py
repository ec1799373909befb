"""Clients that run the hooks in Claude Code's settings, and that driftctl does not recognize."""

import pytest

from tests.hooked import rows, send


def like_copilot(event, number):
    result = {"tool_result": {"result_type": "success", "text_result_for_llm": "ok"}} if "Post" in event else {}
    return {"hook_event_name": event, "session_id": "s", "timestamp": f"2026-03-01T10:00:0{number}Z"} | result


def vs_code(event, number):
    result = {"tool_response": "ok"} if "Post" in event else {}
    return {"hookEventName": event, "sessionId": "s", "timestamp": "now", "tool_use_id": str(number)} | result


@pytest.mark.parametrize("client", [like_copilot, vs_code])
def test_its_work_is_recorded_once_and_never_judged(project, client):
    def hook(event, number=0, **fields):
        assert [send(project, "claude-code", client(event, number) | fields) for _ in range(2)] == [{}, {}]

    project.step({"a.py": "x = 0\n"})
    project.ctl("guard", "mode", "enforce")
    project.ctl("guard", "arm")
    project.ctl("config", "set", "guard.budget", 2)
    hook("UserPromptSubmit", prompt="Count to one")
    for number in range(6):
        call = {"tool_name": "Bash", "tool_input": {"command": "make"}}
        hook("PreToolUse", number, **call)
        project.write({"a.py": "x = 1\n"})
        hook("PostToolUse", number, **call)
    hook("Stop", last_assistant_message="I created `gone.py`.")
    assert project.findings() == [] and project.json("status")["degraded"] == []
    assert [it["actor"] for it in project.json("log")["steps"][1:]] == ["agent"]
    assert project.json("drift")["sessions"][-1]["request"] == "Count to one"
    assert rows(project, "SELECT client, calls, length, ending FROM runs") == [("other", 6, 6, "finished")]


@pytest.mark.parametrize(
    ("client", "event", "result"),
    [
        ("claude-code", "PostToolUse", {"tool_response": {"stdout": "", "stderr": ""}}),
        ("claude-code", "PostToolUseFailure", {"error": "Exit code 1"}),
        ("codex", "PostToolUse", {"tool_response": ""}),
        ("gemini", "AfterTool", {"tool_response": {"llmContent": ""}}),
    ],
)
def test_a_missing_result_equals_no_other_but_an_empty_one_does(project, client, event, result):
    call = {"hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": "tail build.log"}}
    for number in range(4):
        send(project, client, call | {"tool_use_id": f"missing {number}"})
    assert project.alarms() == []
    for number in range(3):
        send(project, client, call | {"tool_use_id": f"empty {number}"} | result)
    assert project.alarms() == ["loop"]

"""Copilot CLI's hooks, with payloads like those of version 1.0.102. tests/clients runs the client itself."""

import itertools
import json
import time

from tests.hooked import rows, send

_seconds = itertools.count()


def hook(project, name, through=("copilot",), **fields):
    """Send an event through each client's hook, and return the replies as one."""
    payload = {"hook_event_name": name, "session_id": "s", "timestamp": str(next(_seconds))} | fields
    replies = [send(project, it, payload, {"COPILOT_PROJECT_DIR": str(project.root)}) for it in through]
    assert sum(map(bool, replies)) <= 1
    return max(replies, key=bool)


def call(project, tool, tool_input, text, **fields):
    fields |= {"tool_name": tool, "tool_input": tool_input}
    result = {"result_type": "success", "text_result_for_llm": text}
    return hook(project, "PreToolUse", **fields) or hook(project, "PostToolUse", **fields, tool_result=result)


def test_a_loop_is_refused_though_each_result_has_a_new_shell_id(project):
    project.ctl("guard", "mode", "enforce")
    texts = [f"no rule\n<shellId: {number} completed with exit code 2>" for number in range(4)]
    replies = [call(project, "Bash", {"command": "make"}, it, through=("claude-code", "copilot")) for it in texts]
    assert list(map(list, replies[:3])) == [[], [], ["additionalContext"]]
    assert replies[3]["permissionDecision"] == "deny"
    assert rows(project, "SELECT client, calls FROM runs") == [("copilot", 3)]


def test_a_test_that_is_still_running_has_not_passed_and_waiting_is_no_loop(project):
    call(project, "Bash", {"command": "pytest"}, "<command started in background with shellId: 1>")
    for _ in range(4):
        call(project, "read_bash", {"shellId": "1", "delay": 30}, "<command with shellId: 1 is still running>")
    assert project.alarms() == [] and not project.json("status")["last_green"]


def test_subagents_and_notifications_start_no_prompt(project):
    hook(project, "UserPromptSubmit", prompt="Fix the total")
    subagent = {"session_id": "sub", "agent_id": "sub", "agent_type": "explore", "parent_agent_id": "s"}
    hook(project, "UserPromptSubmit", prompt="Find it", **subagent)
    call(project, "Read", {"path": "a.py"}, "x", **subagent)
    hook(project, "Stop", **subagent)
    hook(project, "SubagentStop", **subagent | {"session_id": "s"})
    hook(project, "UserPromptSubmit", prompt="<system_notification>\nShell command has completed.\n")
    assert [it["text"] for it in project.json("prompts")["prompts"]] == ["Fix the total"]
    assert rows(project, "SELECT calls, ending FROM runs") == [(0, None), (1, "finished")]


def test_the_last_message_is_read_once_the_transcript_has_caught_up(project, monkeypatch):
    def write(*entries):
        with transcript.open("a") as file:
            file.writelines(f"{json.dumps(it)}\n" for it in entries)

    transcript, sleep = project.base / "events.jsonl", time.sleep
    said = {"type": "assistant.message", "timestamp": "10:02", "data": {"content": "I created `gone.py`."}}
    late = [said, said | {"agentId": "sub", "data": {"content": "Done."}}, {"type": "hook.start", "timestamp": "10:03"}]
    write({"type": "user.message", "timestamp": "10:01"})
    hook(project, "UserPromptSubmit", prompt="Add a module")
    monkeypatch.setattr(time, "sleep", lambda seconds: write(late.pop(0)) if late else sleep(seconds))
    assert "gone.py" in hook(project, "Stop", transcript_path=str(transcript), timestamp="10:03")["message"]

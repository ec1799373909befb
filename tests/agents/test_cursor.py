"""Cursor's hooks, with payloads that follow its reference."""

import json

from tests.hooked import GOAL, rows, send


def hook(project, name, through="cursor", **fields):
    """Send a hook from the home folder, as a global one does not run in the project."""
    common = {"conversation_id": "c", "cursor_version": "3", "workspace_roots": [str(project.root)]}
    return send(project, through, common | {"hook_event_name": name} | fields, cwd=project.home)


def shell(project, number, command, status, output="", files=None):
    call = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": str(number)}
    if refusal := hook(project, "preToolUse", **call):
        return refusal | hook(project, "postToolUseFailure", **call, failure_type="permission_denied")
    project.write(files or {})
    return hook(project, "postToolUse", **call, tool_output=json.dumps({"exitCode": status, "stdout": output}))


def test_a_loop_gets_a_hint_and_then_a_refusal(project):
    project.commit({"GOAL.md": GOAL})
    project.ctl("guard", "mode", "enforce")
    assert "checkout total" in hook(project, "sessionStart")["additional_context"]
    hook(project, "beforeSubmitPrompt", prompt="Build it")
    replies = [shell(project, number, "make", 2, "no rule") for number in range(4)]
    assert list(map(sorted, replies)) == [
        [],
        [],
        ["additional_context"],
        ["agent_message", "permission", "user_message"],
    ]
    assert replies[-1]["permission"] == "deny"
    hook(project, "stop", status="aborted")
    assert rows(project, "SELECT client, calls, ending FROM runs") == [("cursor", 3, "interrupted")]


def test_the_gate_sends_a_follow_up_that_is_no_new_prompt(project):
    project.commit({"GOAL.md": GOAL})
    project.ctl("guard", "arm")
    hook(project, "beforeSubmitPrompt", prompt="Fix the total")
    shell(project, 1, "./edit", 0, files={"total.py": "TOTAL = 1\n"})
    message = hook(project, "stop", status="completed", loop_count=0)["followup_message"]
    assert hook(project, "beforeSubmitPrompt", prompt=message) == {}
    shell(project, 2, "pytest -q", 0, "1 passed")
    assert hook(project, "stop", status="completed", loop_count=1) == {}
    assert len(project.json("prompts")["prompts"]) == 1 and project.json("status")["green_holds"]
    assert hook(project, "beforeSubmitPrompt", prompt="driftctl status")["continue"] is False


def test_claude_codes_hooks_are_answered_in_cursors_format_and_once(project):
    project.commit({"GOAL.md": GOAL})
    replies = [hook(project, "sessionStart", through) for through in ("claude-code", "cursor")]
    assert list(map(list, replies)) == [["additional_context"], []]


def test_a_window_with_no_folder_records_nothing(project):
    send(project, "cursor", {"hook_event_name": "sessionStart", "workspace_roots": []})
    assert project.json("store", "list")["stores"] == []

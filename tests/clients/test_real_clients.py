"""What each real client does with the hooks, as seen in the requests that its model receives."""

import sys

import pytest

from tests.clients.drivers import CLIENTS, PROMPT
from tests.clients.model import Model, Turn
from tests.clients.wire import Call
from tests.hooked import rows

GREETING = Turn(write=("greet.py", 'def greet():\n    return "hello"\n'))
DONE = Turn("Done.")
# The script counts its runs outside the project, so that the files reach no new state.
FAILING = Turn(shell="sh fail.sh")
FAIL_SCRIPT = {"fail.sh": 'echo ran >>"$TMPDIR/runs"; echo "no such table"; exit 3\n'}
GOAL = {"GOAL.md": "# Add a greeting\n\n## Done when\n- `sh check.sh`\n", "check.sh": "grep -q hello greet.py\n"}


def only_clients(*clients):
    return pytest.mark.parametrize("client", clients, indirect=True)


def except_opencode(test):
    """opencode has no way to refuse a stop."""
    return only_clients(*(it for it in CLIENTS if it != "opencode"))(test)


def times_run(project):
    return len((project.base / "tmp/runs").read_text().split())


def new_messages(run):
    """Return 1 for each request with a new driftctl message, else 0. Claude Code may quote a message twice."""
    counts = [request.text.count("driftctl:") for request in run.requests]
    return [int(now > before) for before, now in zip([0, *counts], counts, strict=False)]


def test_steps_are_recorded_and_tokens_equal_the_clients_own_total(client, project):
    project.write({"notes.txt": "mine\n"})
    run = client.run_script(GREETING, Turn(shell="cat greet.py"), Turn(shell="echo '# more' >>README.md"), DONE)
    assert (run.status, len(run.requests)) == (0, 4), run.stderr
    steps = [(it["actor"], *(change["path"] for change in it["changes"])) for it in project.json("log")["steps"][1:]]
    assert steps == [("user", "notes.txt"), ("agent", "greet.py"), ("agent", "README.md")]
    assert project.json("drift")["sessions"][-1]["request"] == PROMPT
    assert project.alarms() == []
    status = project.json("status")
    assert status["degraded"] == []
    if client.agent != "copilot":  # It gives its tokens only when it has exited.
        assert status["tokens"] == client.tokens(run) == sum(sum(request.usage) for request in run.requests)
    assert project.json("daemon", "status")["running"]

    project.ctl("restore", "--step", "prompt", "--delete")
    assert project.read("README.md") == "# Greeter\n" and project.read("notes.txt") == "mine\n"
    assert not (project.root / "greet.py").exists()


def test_a_hint_arrives_once_after_the_third_repeat(client, project):
    project.write(FAIL_SCRIPT)
    run = client.run_script(*[FAILING] * 4, DONE)
    assert new_messages(run) == [0, 0, 0, 1, 0], run.requests[-1].text
    assert times_run(project) == 4
    assert project.alarms() == ["loop"]


def test_a_repeat_is_refused_until_the_files_change(client, project):
    project.write(FAIL_SCRIPT)
    project.ctl("guard", "mode", "enforce")
    run = client.run_script(*[FAILING] * 4, GREETING, FAILING, DONE)
    assert new_messages(run) == [0, 0, 0, 1, 1, 0, 0], run.requests[-1].text
    assert times_run(project) == 4


@except_opencode
def test_a_stop_without_a_passing_test_run_is_refused_once(client, project):
    project.write(GOAL)
    project.ctl("guard", "arm")
    run = client.run_script(GREETING, DONE, DONE, DONE)
    assert len(run.requests) == 3
    assert new_messages(run)[1:] == [0, 1], run.requests[-1].text
    assert "could not run" not in run.requests[-1].text, "Claude Code quotes a hook's command when it blocks."
    assert project.findings("unverified-done")


def test_a_stop_after_a_passing_test_run_is_allowed(client, project):
    project.write(GOAL)
    project.ctl("guard", "arm")
    run = client.run_script(GREETING, Turn(shell="sh check.sh"), DONE, DONE)
    assert len(run.requests) == 3, run.requests[-1].text
    assert "sh check.sh" in run.requests[0].text, "The goal is given at the start."


def test_a_removed_driftctl_blocks_nothing(client, project):
    missing_python = str(project.base / "removed/python")
    project.ctl("hooks", "install", "--agent", client.agent, prepare=lambda: setattr(sys, "executable", missing_python))
    run = client.run_script(GREETING, Turn(shell="cat greet.py >copy.py"), DONE)
    assert (run.status, len(run.requests)) == (0, 3), run.stderr
    assert "hello" in project.read("copy.py")
    assert "greet.py" not in project.stored()


@only_clients("pi")
def test_looping_reasoning_is_aborted(client, project):
    project.ctl("guard", "mode", "enforce")
    lines = ("Wait, let me check the greeting in the file once again to be sure.\n",) * 2000
    run = client.run_script(Turn("Done.", thinking=lines, event_delay=0.01), DONE)
    assert [request.completed for request in run.requests] == [False]
    assert project.findings("thinking-loop")


def test_a_run_that_keeps_repeating_is_ended(client, project):
    project.write(FAIL_SCRIPT)
    project.ctl("guard", "mode", "enforce")
    # With other calls between, or Gemini CLI's own loop check would end the run first.
    retries = [turn for number in range(4) for turn in (Turn(shell=f"echo {number}"), FAILING)]
    run = client.run_script(*[FAILING] * 3, *retries, GREETING, DONE)
    assert times_run(project) == 3
    assert len(run.requests) == (11 if client.can_be_stopped else 13)
    assert not (project.root / "greet.py").exists()


@except_opencode
def test_a_test_run_that_fails_without_output_is_not_a_pass(client, project):
    project.write(GOAL)
    project.ctl("guard", "arm")
    run = client.run_script(Turn(write=("greet.py", "pass\n")), Turn(shell="sh check.sh"), DONE, DONE, DONE)
    assert len(run.requests) == 4
    assert project.json("status")["failing"]


@only_clients("claude-code", "codex", "pi")
def test_compaction_restores_the_goal_and_its_tokens_are_counted(client, project):
    project.write(GOAL)
    fill_context = [Turn(shell="echo EARLIEST"), Turn(shell="echo more"), Turn(shell="echo full", input_tokens=990_000)]
    with Model([*fill_context, Turn("A summary."), Turn(shell="echo on"), DONE], client.call_for) as model:
        last = client.run(model).requests[-1].text
    assert "EARLIEST" not in last and "sh check.sh" in last
    assert project.json("status")["tokens"] == sum(sum(it.usage) for it in model.requests + model.side_requests)


@only_clients("opencode")
def test_the_goal_comes_with_the_first_result_after_compaction(client, project):
    project.write(GOAL)
    fill_context = [Turn(shell="echo EARLIEST"), Turn(shell="echo more"), Turn(shell="echo full", input_tokens=990_000)]
    last = client.run_script(*fill_context, Turn(shell="echo on"), DONE).requests[-1].text
    assert "EARLIEST" not in last and "sh check.sh" in last


@only_clients("claude-code", "gemini")
def test_a_subagents_steps_and_tokens_count(client, project):
    task = {"prompt": "Write the greeting"}
    if client.agent == "gemini":
        start = Call("invoke_agent", task | {"agent_name": "generalist"})
        end = Turn(call=Call("complete_task", {"result": {"response": "Done."}}))
    else:
        start, end = Call("Agent", task | {"description": "Greet", "run_in_background": False}), DONE
    run = client.run_script(Turn(call=start), GREETING, end, DONE)
    assert len(run.requests) == 4 and PROMPT not in run.requests[1].text
    assert project.json("log", "greet.py")["steps"][-1]["actor"] == "agent"
    assert project.json("status")["tokens"] == client.tokens(run)


@only_clients("opencode", "copilot")
def test_a_subagent_has_a_run_of_its_own_within_the_prompt(client, project):
    kind = (
        {"subagent_type": "general"} if client.agent == "opencode" else {"agent_type": "general-purpose", "name": "g"}
    )
    start = Call("task", {"prompt": "Write the greeting", "description": "Greet"} | kind)
    run = client.run_script(Turn(call=start), GREETING, Turn(shell="cat greet.py"), DONE, DONE)
    assert rows(project, "SELECT calls, ending FROM runs") == [(1, "finished"), (2, "finished")]
    assert [it["text"] for it in project.json("prompts")["prompts"]] == [PROMPT]
    assert project.json("log", "greet.py")["steps"][-1]["actor"] == "agent"
    if client.agent == "opencode":
        assert project.json("status")["tokens"] == sum(sum(it.usage) for it in run.requests)


@only_clients("opencode", "copilot")
def test_failed_edits_and_the_last_message_are_judged(client, project):
    path = str(project.root / "README.md")
    names = ("filePath", "oldString", "newString") if client.agent == "opencode" else ("path", "old_str", "new_str")
    edit = Turn(call=Call("edit", dict(zip(names, (path, "no such text at all", "new"), strict=True))))
    run = client.run_script(*[edit] * 3, GREETING, Turn("I created `farewell.py`."))
    assert sum(new_messages(run)) == 1, run.requests[-1].text
    assert project.alarms() == ["loop", "phantom-reference"]


@only_clients("copilot")
def test_claude_codes_hooks_and_its_own_count_once_together(client, project):
    project.write(FAIL_SCRIPT)
    project.ctl("hooks", "install", "--agent", "claude-code")
    run = client.run_script(*[FAILING] * 4, DONE)
    assert run.requests[-1].text.count("driftctl:") == 1
    assert rows(project, "SELECT client, calls FROM runs") == [("copilot", 4)]

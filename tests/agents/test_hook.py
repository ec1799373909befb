"""Whatever is wrong, a hook lets the agent go on."""

import fcntl
import json
import resource
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from driftctl.model.clients import CLIENTS, MAX_PAYLOAD
from tests.hooked import Agent, hint_text, send, start_agent
from tests.sandbox import obey_permissions


def edit_payload(project):
    call = {"tool_name": "Write", "tool_input": {}, "tool_use_id": "late", "hook_event_name": "PostToolUse"}
    return json.dumps(call | {"session_id": "one", "cwd": str(project.root)}).encode()


@pytest.mark.parametrize(
    "stdin", [b"", b"{", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"hook_event_name": "Later"}'], ids=len
)
def test_an_invalid_payload_gets_no_reply_and_no_store(project, stdin):
    assert project.text("agent-event", "claude-code", stdin=stdin) == ""
    assert not (project.base / "stores").exists()


@pytest.mark.parametrize("words", [(), ("nonesuch",), ("--wrong", "codex"), ("codex", "--store"), ("pi", "-C", "gone")])
def test_a_wrong_command_line_exits_with_0(project, words):
    assert project.text("agent-event", *words, stdin=edit_payload(project)) == ""


def test_options_name_the_store_before_or_after_the_command(project):
    store = project.base / "own"
    project.ctl("--store", store, "agent-event", "claude-code", stdin=edit_payload(project))
    project.write({"a": "1"})
    project.ctl("agent-event", "claude-code", f"--store={store}", stdin=edit_payload(project).replace(b"late", b"next"))
    assert project.json("status", "--store", store)["steps"] == 2


@pytest.mark.parametrize("client", CLIENTS)
def test_fields_of_the_wrong_type_are_not_an_error(project, client):
    names = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolBatch", "Stop", "AfterTool", "tool_result")
    names += ("postToolUse", "Usage")
    fields = ("session_id", "cwd", "tool_name", "tool_input", "tool_response", "tool_calls", "event", "prompt")
    fields += ("tool_result", "tool_output", "workspace_roots", "tokens", "cost", "transcript_path")
    for name in names:
        for value in (7, [None], "half a pair \ud83d\0"):
            send(project, client, dict.fromkeys(fields, value) | {"hook_event_name": name})
    assert project.json("status")["degraded"] == []


def test_a_huge_payload_is_ignored_and_reported(project):
    assert project.text("agent-event", "codex", stdin=b" " * (MAX_PAYLOAD + 1)) == ""
    assert "32 MiB" in project.json("status")["degraded"][0]


def test_the_kill_switches_stop_snapshots_too(project):
    agent = start_agent(project)
    agent.env["DRIFTCTL_OFF"] = "1"
    agent.edit({"a": "1"})
    project.ctl("guard", "pause")
    Agent(project).edit({"a": "2"})
    assert project.json("status")["steps"] == 1 and "paused" in project.text("status")
    project.ctl("guard", "resume")
    Agent(project).edit({"a": "3"})
    assert project.show("last", "a") == b"3"


def test_the_home_folder_is_left_alone(project):
    agent = Agent(project)
    agent.env["CLAUDE_PROJECT_DIR"] = str(project.home)
    assert agent.prompt().edit({}) == {} and not (project.base / "stores").exists()


def test_a_project_over_a_limit_is_scanned_once_until_the_limit_is_raised(project):
    project.ctl("config", "set", "limits.files", "1")
    agent = start_agent(project)
    agent.edit({"a": "1"})
    (fault,) = project.json("guard")["faults"]
    assert "limits.files" in fault["message"]
    project.ctl("config", "set", "limits.files", "10")
    agent.edit({"a": "2"})
    assert project.show("last", "a") == b"2"


def test_a_locked_store(project):
    agent = start_agent(project)
    project.ctl("config", "set", "limits.lock_wait", "0.05s")
    with (project.store / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert agent.edit({"a": "1"}) == {}
        assert hint_text(*(agent.run("cat a", "1") for _ in range(2))) == ""
        assert "lock" in project.text("status")
    agent.edit({"a": "2"})
    assert project.show("last", "a") == b"2" and "lock" in project.json("status")["degraded"][0]
    project.ctl("guard", "reset")
    assert project.json("status")["degraded"] == []


def test_a_locked_journal(project):
    agent = start_agent(project)
    project.ctl("config", "set", "guard.lock_wait", "0.05s")
    with closing(sqlite3.connect(project.store / "journal.db")) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert agent.edit({"a": "1"}) == {}
    assert "locked" in project.json("status")["degraded"][0]


@pytest.mark.parametrize("name", ["journal.db", "index.db"])
def test_a_corrupt_database_is_recreated(project, name):
    agent = start_agent(project)
    (project.store / name).write_bytes(b"rubbish" * 1000)
    assert hint_text(*(agent.run("cat a", "1") for _ in range(3)))
    assert bool(project.json("status")["degraded"]) == (name == "journal.db")


def test_a_corrupt_shadow_repository(project):
    agent = start_agent(project)
    for file in (project.store / "shadow.git" / "objects").rglob("*"):
        if file.is_file():
            file.unlink()
    assert agent.edit({"a": "1"}) == {}
    assert "let the agent go on" in project.text("status")


def test_a_read_only_store(project):
    start_agent(project)
    project.write({"a": "1"})
    places = [project.store, *project.store.rglob("*")]
    for path in places:
        path.chmod(path.stat().st_mode & 0o555)
    assert project.text("agent-event", "claude-code", stdin=edit_payload(project), prepare=obey_permissions) == ""
    output = project.text("status", prepare=obey_permissions)
    assert "cannot be written" in output and "let the agent go on" in output
    for path in places:
        path.chmod(path.stat().st_mode | 0o200)


def test_a_full_disk(project):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    start_agent(project)
    project.write({"a": "1"})
    assert project.text("agent-event", "claude-code", stdin=edit_payload(project), prepare=no_room) == ""
    assert "let the agent go on" in project.text("status", prepare=no_room)


def test_a_call_that_only_reads_loads_nothing_heavy(project):
    start_agent(project)
    project.ctl("config", "set", "guard.mode", "enforce")
    program = """
import json, sys
from driftctl.agents.hook import respond
call = {"tool_name": "Bash", "tool_input": {"command": "grep -n x a | head"}, "tool_use_id": "1", "session_id": "one"}
for name in ("PreToolUse", "PostToolUse", "PostToolBatch"):
    payload = json.dumps(call | {"hook_event_name": name, "tool_calls": [call]})
    assert respond(["claude-code"], payload.encode()).location
print(*sys.modules)
"""
    loaded = set(project.run(sys.executable, "-c", program).stdout.decode().split())
    assert "driftctl.guard.rules.call_rules" in loaded
    assert not loaded & {"click", "rich", "pygit2", "tree_sitter", "Stemmer", "genai_prices", "dataclasses", "inspect"}
    assert not loaded & {"driftctl.transcripts", "driftctl.project", "driftctl.drift"}

"""Where global and plugin hooks record, and what happens when several hooks get one event."""

import json
import os
import sys

import pytest

from driftctl.storage import deliveries
from tests.hooked import GOAL, decision, hint_text, rows

EVERY_SCOPE = ("local", "global", "plugin")


def deliver(project, name, scopes=("global",), folder=None, **fields):
    """Send an event through each scope's hook, and return the replies that are not empty."""
    folder = folder or project.root
    stdin = json.dumps({"hook_event_name": name, "session_id": "s", "cwd": str(folder), **fields}).encode()
    replies = [project.text("--scope", it, "agent-event", "claude-code", stdin=stdin, cwd=folder) for it in scopes]
    return [json.loads(it) for it in replies if it]


def recorded_after_a_prompt_in(project, *folders):
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        deliver(project, "UserPromptSubmit", folder=folder, prompt="Fix it")
    return [it["project"] for it in project.json("store", "list")["stores"]]


def test_only_repositories_are_recorded(project):
    project.git("init", project.home)
    project.step({"a": "1"})
    (project.base / "sandboxed/.git").mkdir(parents=True)
    others = project.home, project.home / "Downloads", project.base / "sandboxed", project.root
    assert recorded_after_a_prompt_in(project, *others) == [str(project.root)]
    assert project.json("prompts")["prompts"] == []

    project.git("init", code := project.home / "code")
    project.commit({"a": "1"})
    project.git("worktree", "add", linked := project.base / "linked")
    assert recorded_after_a_prompt_in(project, code / "src/deep", linked) == list(
        map(str, (code, linked, project.root))
    )


def test_outside_a_repository_the_guard_is_not_even_loaded(project):
    def imports():
        hook = (sys.executable, "-X", "importtime", "-m", "driftctl", "agent-event", "claude-code", "--scope", "global")
        return project.run(*hook, env={"CLAUDE_PROJECT_DIR": str(project.base / "link")}).stderr

    project.write({"src/a": "1"})
    (project.base / "link").symlink_to(project.root / "src")
    assert b"driftctl.guard" not in imports()
    project.git("init")
    assert b"driftctl.guard" in imports()


def test_an_excluded_folder_covers_its_repositories_and_their_worktrees(project):
    project.commit({"a": "1"})
    project.git("worktree", "add", linked := project.base / "linked")
    for name in ("work/client", "workshop"):
        project.git("init", project.home / name)
    (project.home / "alias").symlink_to(project.root)
    assert "starting with /" in project.error("config", "set", "hooks.exclude", "work", status=2)
    project.ctl("config", "set", "hooks.exclude", "~/work/, ~/alias")
    folders = project.root / "src", linked, project.home / "work/client", project.home / "workshop"
    assert recorded_after_a_prompt_in(project, *folders) == [str(project.home / "workshop")]


def test_local_hooks_with_a_store_of_their_own_get_no_second_store(project):
    project.commit({"a": "1"})
    project.ctl("hooks", "install", "--agent", "claude-code", "--store", project.base / "own")
    assert recorded_after_a_prompt_in(project, project.root, project.root / "src") == []


def test_a_repository_over_a_limit_is_refused_once(project):
    project.commit({"a": "1", "b": "2"})
    project.ctl("config", "set", "limits.files", "1")
    assert not any(recorded_after_a_prompt_in(project, project.root, project.root))
    (error,) = project.json("guard")["faults"]
    assert "limits.files" in error["message"]


def test_each_event_gets_one_reply_and_repeats_still_count(project):
    project.commit({"GOAL.md": GOAL})
    project.ctl("guard", "mode", "enforce")
    assert len(deliver(project, "SessionStart", EVERY_SCOPE)) == 1
    deliver(project, "UserPromptSubmit", EVERY_SCOPE, prompt="Fix it")
    call, replies = {"tool_name": "Bash", "tool_input": {"command": "make"}}, []  # No id tells these calls apart.
    for scopes in (EVERY_SCOPE, EVERY_SCOPE[::-1], ("global", "local")):
        deliver(project, "PreToolUse", scopes, **call)
        replies += deliver(project, "PostToolUseFailure", scopes, **call, error="Exit code 2\nno rule")
    assert len(replies) == 1 and hint_text(*replies)
    assert list(map(decision, deliver(project, "PreToolUse", EVERY_SCOPE, **call))) == ["deny"]
    assert rows(project, "SELECT calls FROM runs") == [(3,)]


def test_a_chat_command_runs_once_each_time_that_it_is_typed(project):
    project.commit({"a": "0"})
    for text in ("1", "2"):
        deliver(project, "UserPromptSubmit", prompt=f"Write {text}")
        deliver(project, "PreToolUse", tool_name="Write", tool_use_id=text)
        project.write({"a": text})
        deliver(project, "PostToolUse", tool_name="Write", tool_use_id=text)
        deliver(project, "Stop")
    assert len(deliver(project, "UserPromptSubmit", EVERY_SCOPE, prompt="/driftctl undo")) == 1
    assert project.read("a") == "1"
    assert len(deliver(project, "UserPromptSubmit", EVERY_SCOPE, prompt="/driftctl undo")) == 1


@pytest.fixture
def state(project, monkeypatch):
    monkeypatch.setenv("DRIFTCTL_HOME", str(folder := project.base / "stores"))
    return folder


def test_hooks_that_race_handle_each_event_once(state):
    events = [str(number // 3) for number in range(150)]
    children = []
    for source in EVERY_SCOPE:
        if not (child := os.fork()):
            os._exit(sum(deliveries.claim(it, source) for it in events))
        children.append(child)
    assert sum(os.waitstatus_to_exitcode(os.waitpid(it, 0)[1]) for it in children) == len(events)


def test_the_list_of_deliveries_stays_small_and_its_damage_loses_no_event(state):
    assert all(deliveries.claim(f"{number:016}", "local") for number in range(600))
    file = state / "hook-deliveries"
    assert file.stat().st_size < 10_000
    file.write_bytes(b"\xff\0 \n\n")
    assert deliveries.claim("a", "local") and not deliveries.claim("a", "global")
    file.unlink()
    file.mkdir()
    assert deliveries.claim("a", "plugin")

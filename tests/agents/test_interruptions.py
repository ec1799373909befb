"""Runs that end without a stop event."""

import json

import pytest

from tests.hooked import rows, start_agent

NEW_EVENTS = {"claude-code": {"Interrupt", "StopFailure"}, "codex": {"Interrupt"}}
FILES = {"claude-code": ".claude/settings.local.json", "codex": ".codex/hooks.json"}


@pytest.mark.parametrize(("client", "event"), [(client, it) for client in FILES for it in sorted(NEW_EVENTS[client])])
def test_later_edits_are_the_users(project, client, event):
    agent = start_agent(project, client=client, deliveries=2)
    project.ctl("guard", "arm")
    agent.begin("./edit")
    project.write({"total.py": "TOTAL = 1\n"})
    assert agent.hook(event) == {}
    assert rows(project, "SELECT ending FROM runs") == [("interrupted",)]
    project.write({"mine.py": "x = 1\n"})
    start_agent(project, {"total.py": "TOTAL = 1\n"}, task="two")
    steps = [(it["actor"], it["changes"][0]["path"]) for it in project.json("log")["steps"][1:]]
    assert steps == [("agent", "total.py"), ("user", "mine.py")]


def test_a_subagents_failure_does_not_end_its_parents_run(project):
    agent = start_agent(project)
    agent.hook("SubagentStart", agent_id="a1")
    agent.hook("StopFailure", agent_id="a1")
    assert rows(project, "SELECT subagent, ending FROM runs ORDER BY id") == [("", None), ("a1", "interrupted")]


@pytest.mark.parametrize("client", FILES)
def test_hooks_without_these_events_are_sound_and_install_adds_them(project, client):
    project.ctl("hooks", "install", "--agent", client)
    complete = json.loads(project.read(FILES[client]))["hooks"]
    earlier = {event: hooks for event, hooks in complete.items() if event not in NEW_EVENTS[client]}
    assert len(complete) - len(earlier) == len(NEW_EVENTS[client])
    before = project.text("hooks", "status")
    project.write({FILES[client]: json.dumps({"hooks": earlier})})
    assert project.text("hooks", "status") == before
    project.ctl("hooks", "install", "--agent", client)
    assert json.loads(project.read(FILES[client]))["hooks"] == complete

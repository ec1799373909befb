import json
import os
import subprocess
import sys

import pytest

from driftctl.daemon import client
from tests.hooked import start_agent


def third_repeat(project, prepare):
    """Make the same call three times, which earns a hint, and return the last hook's output."""
    agent = start_agent(project)
    for _ in range(2):
        agent.run("cat a", "1")
    call, _ = agent.begin("cat a")
    payload = call | {"hook_event_name": "PostToolUse", "session_id": "one", "tool_response": {"stdout": "1"}}
    env = {"DRIFTCTL_DAEMON": "1"}
    return project.text("agent-event", "claude-code", stdin=json.dumps(payload).encode(), env=env, prepare=prepare)


def test_the_reply_is_written_before_any_process_starts_and_a_failure_is_shown(project):
    def cannot_spawn(arguments, **options):
        with (project.base / "started").open("a") as file:
            print(arguments[arguments.index("driftctl") + 1], os.fstat(1).st_size > 0, file=file)
        raise NotImplementedError("setsid is unavailable")

    def prepare():
        popen = subprocess.Popen
        subprocess.Popen = lambda words, **options: (cannot_spawn if "driftctl" in words else popen)(words, **options)

        (project.home / ".config/driftctl").mkdir(parents=True, exist_ok=True)
        (project.home / ".config/driftctl/config.toml").write_text("[export]\nauto = true\n")

    assert "additionalContext" in third_repeat(project, prepare)
    assert (project.base / "started").read_text().splitlines() == ["export True", "daemon True"]
    assert "2 hooks" in (shown := project.text("status")) and "setsid is unavailable" in shown


@pytest.mark.parametrize(
    ("fault", "shown"),
    [
        (lambda: sys.modules.update({"driftctl.daemon.hook_entry": None}), "ModuleNotFoundError"),
        (lambda: setattr(client, "run_in_daemon", None), "TypeError"),
        (lambda: os.dup2(os.open(os.devnull, os.O_RDONLY), 1), "Bad file descriptor"),
    ],
)
def test_an_error_outside_the_guard_is_shown_by_status(project, fault, shown):
    assert third_repeat(project, fault) == ""
    assert shown in project.json("status")["degraded"][0]

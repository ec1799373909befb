"""The real Claude Code, when a run ends without a stop event and the session stays open."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.clients.drivers import PROMPT
from tests.clients.model import Model, Turn
from tests.hooked import Agent, rows
from tests.sandbox import wait_until

pytestmark = pytest.mark.parametrize("client", ["claude-code"], indirect=True)
STREAMING = ("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")


@contextmanager
def open_session(client, url):
    """Send a prompt, and yield a function that sends further messages."""
    (program, *_), env = client.command_and_env(url, PROMPT)
    with client.start([program, *STREAMING, "--allowedTools", "Bash"], env, subprocess.PIPE) as process:

        def send(**message):
            print(json.dumps(message), file=process.stdin, flush=True)

        send(type="user", message={"role": "user", "content": PROMPT})
        yield send


def endings(project):
    return [ending for (ending,) in rows(project, "SELECT ending FROM runs") if ending]


def test_edits_after_an_interruption_are_the_users(client, project):
    script = [Turn(shell="echo 'x = 1' >greet.py; sleep 100")]
    with Model(script, client.call_for) as model, open_session(client, model.url) as send:
        wait_until((project.root / "greet.py").exists)
        send(type="control_request", request_id="1", request={"subtype": "interrupt"})
        wait_until(lambda: "greet.py" in project.stored())
        assert endings(project) == ["interrupted"]
        project.write({"notes.txt": "mine\n"})
        Agent(project).prompt()
    steps = [(it["actor"], it["changes"][0]["path"]) for it in project.json("log")["steps"][1:]]
    assert steps == [("agent", "greet.py"), ("user", "notes.txt")]


def test_an_api_error_ends_the_run(client, project):
    with Model([], client.call_for) as model, open_session(client, f"{model.url}/missing?"):
        wait_until(lambda: endings(project))
        assert endings(project) == ["interrupted"]

"""The limit and the chat commands, with each real client."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.clients.drivers import ClaudeCode
from tests.clients.model import Model, Turn
from tests.clients.test_real_clients import only_clients
from tests.clients.wire import Call

LIMIT = 4
CALLS = [Turn(shell=f"echo {number} >>made.txt") for number in range(LIMIT + 3)]
SDK = Path(os.environ["DRIFTCTL_CLIENTS"]).resolve() / "sdk"
TRANSCRIPTS = {
    "claude-code": ".claude/projects/*/*.jsonl",
    "codex": ".codex/sessions/*/*/*/*.jsonl",
    "gemini": ".gemini/tmp/*/chats/*.jsonl",
    "pi": ".pi/agent/sessions/*/*.jsonl",
}


def calibrate(project, *options):
    runs = project.base / "runs.jsonl"
    runs.write_text(f"{json.dumps({'calls': [{'tool': 'read', 'tokens': 1000}] * LIMIT})}\n" * 19)
    project.ctl("guard", "calibrate", runs, *options)


def calls_made(project):
    return len(project.read("made.txt").split())


def test_the_run_is_stopped_at_the_limit(client, project):
    calibrate(project)
    run = client.run_script(*CALLS, Turn("Done."))
    assert calls_made(project) == LIMIT
    if not client.can_be_stopped:
        assert run.requests[-1].text.count("Every further call is refused") == 3
    else:
        assert len(run.requests) == LIMIT + 1
    status = project.json("status")
    assert (project.alarms(), status["degraded"], status["guard"]["brake"]["stopped"]) == (["over-limit"], [], 1)
    assert project.json("guard", "calibrate")["cut_short"] == 1
    if client.agent in TRANSCRIPTS:
        assert project.json("guard", "calibrate", *project.home.glob(TRANSCRIPTS[client.agent]))["cut_short"] == 1


@pytest.mark.parametrize("client", ["codex"], indirect=True)
def test_parallel_calls_cannot_exceed_the_limit(client, project):
    calibrate(project)
    calls = ", ".join(f"tools.exec_command({json.dumps({'cmd': it.shell})})" for it in CALLS)
    client.run_script(Turn(call=Call("exec", f"text(await Promise.allSettled([{calls}]))")), Turn("Done."))
    assert calls_made(project) == LIMIT


@only_clients(*TRANSCRIPTS, "codex-direct")
def test_hooks_and_the_transcript_give_a_run_the_same_length(client, project):
    calibrate(project)
    client.run_script(*CALLS[:LIMIT], Turn("Done."))
    for files in ((), project.home.glob(TRANSCRIPTS[client.agent])):
        assert project.json("guard", "calibrate", *files, "--alpha", "0.5")["limit"] == LIMIT


@only_clients(*TRANSCRIPTS, "codex-direct", "opencode")
def test_the_run_is_stopped_at_a_token_limit(client, project):
    """Each reply costs about 1,350 tokens, so the third passes 4,000. A transcript may be one reply behind."""
    calibrate(project, "--measure", "tokens")
    client.run_script(*CALLS, Turn("Done."))
    assert calls_made(project) in (2, 3)


@only_clients(*TRANSCRIPTS, "codex-direct")
def test_a_command_in_the_chat_is_answered_without_the_model(client, project):
    name = "driftctl" if client.agent == "codex" else "/driftctl"
    calibrate(project)
    client.run_script(*CALLS)
    run = client.run_script(prompt=f"{name} mistaken 1")
    assert run.requests == []
    if client.agent != "codex":  # `codex exec` does not show hook messages.
        assert "as mistaken" in run.stdout + run.stderr
    brake = project.json("guard")["brake"]
    assert (brake["watched"], brake["mistaken"]) == (1, 1)
    assert not any("driftctl" in (it["request"] or "") for it in project.json("drift")["sessions"])


@pytest.mark.skipif(not SDK.is_dir(), reason="`make test-clients` installs the SDK")
def test_the_manuals_example_stops_the_claude_agent_sdk(project):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (example,) = (it for it in re.findall(r"(?ms)^```python\n(.*?)^```", page) if "claude_agent_sdk" in it)

    class Sdk(ClaudeCode):
        def command_and_env(self, url, prompt):
            """The SDK runs the copy of Claude Code that is in its wheel."""
            return [sys.executable, "-c", example], super().command_and_env(url, prompt)[1] | {"PYTHONPATH": str(SDK)}

    sdk = Sdk(project)
    with Model(CALLS, sdk.call_for) as model:
        run = sdk.run(model)
    assert (run.status, len(run.requests), calls_made(project)) == (0, 4, 3), run.stderr
    assert project.json("guard", "--name", "reviewer")["brake"]["stopped"] == 1

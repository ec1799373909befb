"""The real clients, with no hooks, through the proxy."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clients.drivers import CLIENTS, KEY, PROMPT
from tests.clients.model import Model, Turn
from tests.clients.wire import Call
from tests.hooked import rows
from tests.proxied import Proxy

DONE = Turn("Done.")
claude_and_codex = pytest.mark.parametrize("client", ["claude-code", "codex"], indirect=True)


@pytest.fixture(params=["claude-code", "codex", "codex-direct", "pi"])
def client(request, project):
    project.commit({"README.md": "# Greeter\n", "GOAL.md": "Greet the user\n\nDone when: `sh check.sh` passes\n"})
    project.ctl("config", "set", "proxy.store_wait", "30s")
    return CLIENTS[request.param](project)


def run_through_proxy(client, *script, options=()):
    with Model(script, client.call_for) as model, Proxy(client.project, "--upstream", model.url, *options) as proxy:
        run = client.run(model, url=proxy.url)
    assert run.status == 0, run.stderr
    assert client.project.json("status")["tokens"] == sum(sum(it.usage) for it in model.requests + model.side_requests)
    return run


def test_the_request_steps_test_runs_and_tokens_are_recorded(client, project):
    script = [Turn(write=("greet.py", "print('hi')\n")), Turn(shell="echo true > check.sh"), Turn(shell="sh check.sh")]
    run = run_through_proxy(client, *script, DONE, options=["--brief"])
    steps, (session,) = project.json("log")["steps"][1:], project.json("drift")["sessions"]
    assert [(it["actor"], it["changes"][0]["path"]) for it in steps] == [("agent", "greet.py"), ("agent", "check.sh")]
    assert session["request"] == PROMPT and project.findings() == []
    assert project.show("green", "check.sh") == b"true\n"
    assert rows(project, "SELECT calls, ending FROM runs") == [(3, "finished")]
    assert all("# Brief at step 1" in str(it.body) for it in run.requests)
    assert not [it for it in project.store.rglob("*") if it.is_file() and KEY.encode() in it.read_bytes()]


@claude_and_codex
def test_a_denied_call_ends_the_run_without_a_retry(client, project):
    project.ctl("config", "set", "proxy.watched", "true")
    with (
        Model([Turn(shell="cat missing.txt")] * 9, client.call_for) as model,
        Proxy(project, "--upstream", model.url) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(client.run, model, url=proxy.url)
        project.ctl("deny", proxy.held())
        run = running.result()
    assert len(run.requests) == 3 and run.status != 0 and "429" in run.stdout


@claude_and_codex
def test_compaction_adds_no_request_and_counts_no_call_twice(client, project):
    fill_context = [Turn(shell="echo EARLIEST"), Turn(shell="echo more"), Turn(shell="echo full", input_tokens=990_000)]
    run = run_through_proxy(client, *fill_context, Turn("<summary>So far.</summary>"), Turn(shell="echo on"), DONE)
    assert "EARLIEST" not in run.requests[-1].text
    assert rows(project, "SELECT text FROM requests") == [(PROMPT,)]
    assert rows(project, "SELECT calls, ending FROM runs") == [(4, "finished")]


@pytest.mark.parametrize("client", ["claude-code"], indirect=True)
def test_a_subagent_has_a_run_of_its_own(client, project):
    task = {
        "description": "Greet",
        "prompt": "Write it",
        "subagent_type": "general-purpose",
        "run_in_background": False,
    }
    run_through_proxy(
        client, Turn(call=Call("Agent", task)), Turn(shell="echo hi > a.txt"), Turn(shell="ls"), DONE, DONE
    )
    assert rows(project, "SELECT subagent > '', calls, ending FROM runs") == [(0, 1, "finished"), (1, 2, "finished")]
    assert rows(project, "SELECT text FROM requests") == [(PROMPT,)]


@claude_and_codex
def test_with_hooks_as_well_nothing_is_counted_twice(client, project):
    project.ctl("hooks", "install", "--agent", client.agent)
    run_through_proxy(client, Turn(shell="echo hi > a.txt"), DONE)
    assert rows(project, "SELECT client, calls FROM runs") == [(client.agent, 1)]

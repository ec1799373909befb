"""Global hooks and plugins with the real clients, alone and beside local hooks."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.clients.drivers import CLIENTS, PROMPT
from tests.clients.model import Turn
from tests.clients.test_real_clients import DONE, FAIL_SCRIPT, FAILING, GOAL, GREETING, new_messages, times_run
from tests.hooked import rows

REPOSITORY = Path(__file__).parents[2]
WITH_PLUGIN = ("claude-code", "codex", "gemini")


@pytest.fixture(params=[it for it in CLIENTS if it != "codex-direct"])
def client(request, project):
    """Yield a driver in a git project, with no hooks installed."""
    project.commit({"README.md": "# Greeter\n"})
    del project.env["DRIFTCTL_DAEMON"]
    yield CLIENTS[request.param](project)
    project.ctl("daemon", "stop", status=None)


def install_plugin(client, project, *, with_driftctl=True):
    """Install from a copy of the files that git lists, since Gemini CLI would copy the venv too."""
    copy = project.base / "driftctl"
    names = project.git("-C", REPOSITORY, "-c", "safe.directory=*", "ls-files", "-co", "--exclude-standard").stdout
    for name in names.decode().splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, copy / name)
    client.install_plugin(copy)
    if with_driftctl:
        project.link(project.home / ".local/bin/driftctl", Path(sys.executable).with_name("driftctl"))


def scopes(project):
    return [it["scope"] for it in project.json("hooks", "status")["agents"] if not it["fault"]]


def assert_records_a_session(client, project):
    run = client.run_script(GREETING, DONE)
    assert (run.status, len(run.requests)) == (0, 2), run.stderr
    assert [it["text"] for it in project.json("prompts")["prompts"]] == [PROMPT]
    assert project.json("log", "greet.py")["steps"][-1]["actor"] == "agent"
    assert project.json("status")["degraded"] == []


def test_a_global_install_records_a_session(client, project):
    project.ctl("hooks", "install", "--global", "--agent", client.agent)
    assert_records_a_session(client, project)
    assert scopes(project) == ["global"]


@pytest.mark.parametrize("client", ["claude-code"], indirect=True)
def test_a_global_install_leaves_other_folders_alone(client, project):
    shutil.rmtree(project.root / ".git")
    project.ctl("hooks", "install", "--global", "--agent", client.agent)
    client.run_script(GREETING, DONE)
    assert "hello" in project.read("greet.py") and project.json("store", "list")["stores"] == []


@pytest.mark.parametrize("client", WITH_PLUGIN, indirect=True)
def test_the_plugin_records_a_session(client, project):
    install_plugin(client, project)
    assert_records_a_session(client, project)
    assert scopes(project) == ["plugin"]


@pytest.mark.parametrize("client", WITH_PLUGIN, indirect=True)
def test_the_plugin_blocks_nothing_without_driftctl(client, project):
    install_plugin(client, project, with_driftctl=False)
    run = client.run_script(GREETING, Turn(shell="cat greet.py >copy.py"), DONE)
    assert (run.status, len(run.requests)) == (0, 3), run.stderr
    assert "hello" in project.read("copy.py")
    assert "not on PATH" in project.json("hooks", "status", env={"PATH": "/usr/bin:/bin"})["agents"][0]["fault"]


def install_in_every_way(client, project):
    project.ctl("hooks", "install", "--agent", client.agent)
    project.ctl("hooks", "install", "--global", "--agent", client.agent)
    if client.agent in WITH_PLUGIN:
        install_plugin(client, project)


def test_all_kinds_of_hooks_together_count_and_answer_once(client, project):
    project.write(FAIL_SCRIPT | GOAL)
    install_in_every_way(client, project)
    project.ctl("guard", "mode", "enforce")
    run = client.run_script(*[FAILING] * 4, DONE)
    assert run.requests[0].text.count("sh check.sh") == 1
    assert new_messages(run) == [1, 0, 0, 1, 1], run.requests[-1].text
    assert times_run(project) == 3
    assert rows(project, "SELECT calls FROM runs") == [(3,)]
    assert len(project.json("prompts")["prompts"]) == 1 and project.json("status")["degraded"] == []


@pytest.mark.parametrize("client", ["claude-code", "gemini", "pi"], indirect=True)
def test_the_chat_command_works_when_it_is_installed_twice(client, project):
    install_in_every_way(client, project)
    run = client.run_script(prompt="/driftctl status")
    assert run.requests == [] and "mode is hint" in run.stdout + run.stderr

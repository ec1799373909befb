"""A store that a release wrote opens whole. `fixtures/stores/record.py` made the fixtures."""

import json
import subprocess
from pathlib import Path

import pytest

from fixtures.stores.record import COMMANDS, EMAIL, TOTAL
from tests.hooked import Agent

FIXTURES = sorted((Path(__file__).parents[2] / "fixtures/stores").glob("format-*.json"))
MAY_CHANGE = {"project", "store", "size_bytes", "upkeep"}
JUDGEMENTS = {"severity", "command", "distance", "off_goal", "off_goal_usd", "reasons", "parent", "branch", "branches"}
"""These are worked out when they are read, so a later release may correct them."""


@pytest.fixture(params=FIXTURES, ids=lambda it: it.stem)
def recording(request):
    return request.param


@pytest.fixture
def released(project, recording):
    subprocess.run(["tar", "xf", recording.with_suffix(".tar.xz")], cwd=project.base, check=True)
    # This reattaches the store, and rebuilds its index.
    project.ctl("drift", "--store", project.base / "stores/released", "--repo", project.root)
    return project


def only_released_keys(now, then):
    """A later release may add keys."""
    if isinstance(now, dict) and isinstance(then, dict):
        keys = now.keys() & then.keys()
        return {key: then[key] if key in JUDGEMENTS else only_released_keys(now[key], then[key]) for key in keys}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(only_released_keys, now, then))
    return now


@pytest.mark.parametrize("command", COMMANDS)
def test_it_reads_as_it_did_in_the_release(released, recording, command):
    then = {key: value for key, value in json.loads(recording.read_text())[command].items() if key not in MAY_CHANGE}
    assert only_released_keys(released.json(*command.split()), then) == then


def test_its_steps_are_measured_against_their_prompts(released):
    assert [it["step"] for it in released.json("drift", "tree", "--all")["steps"] if it["off_goal"]] == [2, 3]


def test_every_version_comes_back(released):
    assert released.show("start", "mail.py").decode() == EMAIL
    assert released.show("prompt", "mail.py").decode() == EMAIL
    released.ctl("restore", "--step", "with-total", "mail.py")
    assert released.read("mail.py") == EMAIL + TOTAL
    released.ctl("store", "verify")


def test_its_hook_session_goes_on_under_its_mode_gate_and_limit(released):
    released.ctl("config", "set", "session.gap", "100000d")
    agent = Agent(released, task="chat")
    assert "`make` failed the same way" in str(agent.begin("make")[1])
    assert agent.stop("Finished.")["decision"] == "block"
    agent.prompt("Log each retry").edit({"retry.py": "ATTEMPTS = 4\n"})
    assert [(it["step"], it["session"]) for it in released.json("log")["steps"][-2:]] == [(4, 2), (5, 2)]
    for number in range(18):
        agent.run(f"cat {number}", str(number))
    assert "19" in str(agent.begin("cat one more")[1])
    assert released.json("status")["degraded"] == []

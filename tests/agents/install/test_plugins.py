"""The plugins' files, and their commands in a shell. tests/clients installs them in the real clients."""

import json
import sys
from pathlib import Path

import pytest

from driftctl import __version__
from driftctl.agents.install.clients import SETUPS
from plugins.write_hooks import FOLDERS, ROOT, hook_files

MANIFESTS = {
    "claude-code": ".claude-plugin/plugin.json",
    "codex": ".codex-plugin/plugin.json",
    "gemini": "gemini-extension.json",
}


def commands(file):
    return {event: groups[0]["hooks"][0]["command"] for event, groups in json.loads(file.read_text())["hooks"].items()}


def fire(project, agent, event):
    command = commands(FOLDERS[agent] / "hooks/hooks.json")[event]
    payload = json.dumps({"hook_event_name": event, "session_id": "s", "prompt": "Fix it"}).encode()
    return project.run("/bin/sh", "-c", command, stdin=payload, env={"PATH": f"{project.base}/bin:/usr/bin:/bin"})


def test_the_hooks_are_current():
    assert {file: file.read_text() for file in hook_files()} == hook_files(), "Run `make plugins`."


@pytest.mark.parametrize("agent", FOLDERS)
def test_a_plugin_has_the_installers_events_and_driftctls_version(project, agent):
    project.ctl("hooks", "install", "--agent", agent)
    assert list(commands(FOLDERS[agent] / "hooks/hooks.json")) == list(commands(project.root / SETUPS[agent].file))
    assert json.loads((FOLDERS[agent] / MANIFESTS[agent]).read_text())["version"] == __version__


def test_each_marketplace_leads_to_its_own_clients_plugin():
    (claude,) = json.loads((ROOT / ".claude-plugin/marketplace.json").read_text())["plugins"]
    (codex,) = json.loads((ROOT / ".agents/plugins/marketplace.json").read_text())["plugins"]
    assert [ROOT / claude["source"], ROOT / codex["source"]["path"]] == [FOLDERS["claude-code"], FOLDERS["codex"]]


def add_another_driftctl(project):
    project.write({project.base / "bin/driftctl": "#!/bin/sh\necho 'unknown option' >&2; exit 2\n"})
    (project.base / "bin/driftctl").chmod(0o755)


@pytest.mark.parametrize("agent", FOLDERS)
def test_without_driftctl_it_says_how_to_install_it_and_lets_calls_through(project, agent):
    add_another_driftctl(project)
    results = {event: fire(project, agent, event) for event in SETUPS[agent].events}
    assert "PyPI belongs to another project" in json.loads(results["SessionStart"].stdout)["systemMessage"]
    assert {it.stdout + it.stderr for event, it in results.items() if "Tool" in event} == {b""}


def test_it_finds_driftctl_where_pipx_puts_it(project):
    add_another_driftctl(project)
    project.link(project.home / ".local/bin/driftctl", Path(sys.executable).with_name("driftctl"))
    project.commit({"a": "1"})
    assert fire(project, "codex", "UserPromptSubmit").stdout == b""
    assert [it["text"] for it in project.json("prompts")["prompts"]] == ["Fix it"]


def test_status_lists_the_plugins_that_are_enabled_here(project):
    def listed():
        return [it["agent"] for it in project.json("hooks", "status")["agents"] if it["scope"] == "plugin"]

    project.commit({"a": "1"})
    extensions, codex = project.home / ".gemini/extensions", project.home / ".codex/config.toml"
    project.write(
        {
            project.home / ".claude/settings.json": '{"enabledPlugins": {"driftctl@driftctl": true}}',
            codex: '[plugins."driftctl@driftctl"]\nenabled = true\n',
            extensions / "driftctl/gemini-extension.json": "{}",
        }
    )
    assert listed() == ["claude-code", "codex", "gemini"]
    assert project.text("hooks", "uninstall", "--global").count("Remove the plugin") == 3
    project.write(
        {
            ".claude/settings.json": '{"enabledPlugins": {"driftctl@driftctl": false}}',
            codex: '[plugins."driftctl@driftctl"]\nenabled = false\n',
            extensions / "extension-enablement.json": json.dumps({"driftctl": {"overrides": [f"!{project.root}/*"]}}),
        }
    )
    assert listed() == []

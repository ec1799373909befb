import json
import shutil

import pytest

from driftctl.agents.install.clients import SETUPS
from tests.agents.install.test_installer import COMMENTED, as_python, tree

CLAUDE = ".claude/settings.json"


@pytest.fixture(autouse=True)
def no_clients_on_path(project):
    (programs := project.base / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    project.env["PATH"] = str(programs)


def hooks(project, verb, *more, **options):
    return project.json("hooks", verb, "--global", *more, **options)["agents"]


def write_home(project, files):
    project.write({project.home / name: content for name, content in files.items()})


def test_every_client_is_set_up_and_one_command_leaves_no_trace(project):
    (project.home / ".config").mkdir()
    before = tree(project.base)
    for agent in SETUPS:
        assert "no other" in project.text("hooks", "install", "--global", "--agent", agent)
    assert [(it["agent"], it["changed"], it["fault"]) for it in hooks(project, "install")] == [
        (agent, False, None) for agent in SETUPS
    ]
    assert all(it["changed"] and not it["installed"] for it in hooks(project, "uninstall"))
    assert tree(project.base) == before
    assert "nothing was changed" in project.text("hooks", "uninstall", "--global")


def test_with_no_name_it_sets_up_the_clients_that_it_finds(project):
    assert "--agent" in project.error("hooks", "install", "--global")
    (project.home / ".gemini").mkdir()
    (project.base / "bin/codex").touch(0o755)
    assert [it["agent"] for it in hooks(project, "install")] == ["codex", "gemini"]
    assert "--store" in project.error("hooks", "install", "--global", "--store", "one", status=2)


def test_a_file_that_does_not_parse_holds_up_no_other_client(project):
    write_home(project, {CLAUDE: COMMENTED, ".gemini/settings.json": COMMENTED})
    before = tree(project.home)
    claude, gemini = hooks(project, "install", status=3)
    assert "line 1" in claude["fault"] and not claude["installed"] and gemini["installed"]
    assert [it["agent"] for it in hooks(project, "uninstall")] == ["gemini"]
    assert tree(project.home) == before


@pytest.mark.parametrize(
    ("agent", "variable", "file"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("pi", "PI_CODING_AGENT_DIR", "extensions/driftctl.js"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/plugins/driftctl.js"),
        ("copilot", "COPILOT_HOME", "hooks/driftctl.json"),
    ],
)
def test_a_moved_settings_folder_is_used_and_later_cleaned_without_its_variable(project, agent, variable, file):
    (moved := project.base / "moved").mkdir()
    hooks(project, "install", "--agent", agent, env={variable: str(moved)})
    assert "agent-event" in (moved / file).read_text() and not any(project.home.iterdir())
    assert [it["agent"] for it in hooks(project, "uninstall")] == [agent]
    assert not any(moved.iterdir())


def test_settings_that_link_into_a_dotfiles_repository_stay_linked(project):
    project.commit({"claude.json": '{"model": "opus"}\n'})
    project.link(project.home / CLAUDE, project.root / "claude.json")
    assert "git tracks" in project.ctl("hooks", "install", "--global").stderr.decode()
    assert (project.home / CLAUDE).is_symlink() and "agent-event" in project.read("claude.json")
    hooks(project, "uninstall")
    assert project.git("status", "--short").stdout == b""


def test_local_and_global_hooks_are_managed_apart_even_in_one_file(project):
    project.commit({"a": "1"})
    write_home(project, {CLAUDE: "{}"})
    project.link(".claude/settings.local.json", project.home / CLAUDE)
    hooks(project, "install")
    project.ctl("hooks", "install", "--agent", "claude-code")
    found = project.json("hooks", "status")["agents"]
    assert [(it["scope"], it["fault"]) for it in found] == [("local", None), ("global", None)]
    assert "still record this project" in project.text("hooks", "uninstall", "--agent", "claude-code")
    assert project.json("hooks", "status", "--agent", "claude-code")["scope"] == "global"
    assert "claude-code (global)" in project.text("status")


def test_status_says_why_global_hooks_record_nothing(project):
    def status():
        (found,) = hooks(project, "status")
        return found["fault"] or found["skipped"]

    hooks(project, "install", "--agent", "claude-code", prepare=as_python(project.base / "removed"))
    assert "hooks install --global --agent claude-code" in status()
    hooks(project, "install")
    assert "not in a git repository" in status() and project.json("status")["hooks"] == []
    assert not project.json("hooks", "status", "--agent", "claude-code")["installed"]
    project.commit({"a": "1"})
    assert status() is None
    project.write({CLAUDE: json.dumps({"disableAllHooks": True})})
    assert f"disableAllHooks is true in {project.root}" in status()
    project.write({".claude/settings.local.json": json.dumps({"disableAllHooks": False})})
    project.ctl("config", "set", "hooks.exclude", project.root)
    assert "hooks.exclude" in status()

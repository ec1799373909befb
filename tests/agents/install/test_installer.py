import codecs
import json
import os
import sys
from pathlib import Path

import pytest

from driftctl.agents.install.clients import SETUPS
from tests.hooked import Agent
from tests.sandbox import files_in, obey_permissions

CLAUDE, CODEX, GEMINI, PI, CURSOR = (SETUPS[it].file for it in ("claude-code", "codex", "gemini", "pi", "cursor"))
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint.sh é"}]}
SETTINGS = {"z": 1.50, "hooks": {"SessionStart": [THEIRS], "Other": [THEIRS]}, "a": {"url": "https://example.com"}}
COMMENTED = '// mine\n{\n  /* a "theme", */\n  "ui": {"theme": "a//b"} // dark\n  // the end\n}\n'


def hooks(project, verb, agent, *more, **options):
    return project.json("hooks", verb, "--agent", agent, *more, **options)


def handlers(project, file, event="SessionStart"):
    return [hook for group in json.loads(project.read(file))["hooks"][event] for hook in group["hooks"]]


def as_python(path):
    return lambda: setattr(sys, "executable", str(path))


def tree(folder):
    return files_in(folder), sorted(folder.rglob("*"))


@pytest.mark.parametrize("agent", SETUPS)
def test_one_command_sets_up_and_one_leaves_no_trace(project, agent):
    project.write({"app.py": "print(1)\n"})
    before = tree(project.root)
    assert not hooks(project, "status", agent)["installed"]
    output = project.text("hooks", "install", "--agent", agent)
    assert "baseline" in output and "trust" in output
    written = files_in(project.root)
    again = hooks(project, "install", agent)
    assert (again["installed"], again["changed"], again["fault"]) == (True, False, None)
    assert files_in(project.root) == written
    assert not project.step()["created"]
    assert [step["cause"] for step in project.json("log")["steps"]] == ["baseline"]
    assert [it["agent"] for it in project.json("hooks", "status")["agents"]] == [agent]
    assert not hooks(project, "uninstall", agent)["installed"]
    assert tree(project.root) == before
    assert not hooks(project, "uninstall", agent)["changed"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b" \n",
        b"{ }",
        b'{"hooks": {}}',
        b'{\n  "hooks": {\n    "SessionStart": [\n    ]\n  }\n}\n',
        b'{"hooks": 1, "hooks": {"SessionEnd": [{"hooks": []}]}, "name": "caf\xe9", "n": 1.0e2}',
        COMMENTED.encode(),
        b"{ // nothing yet\n}",
        codecs.BOM_UTF8 + json.dumps(SETTINGS, indent=4).replace("\n", "\r\n").encode(),
        json.dumps(SETTINGS, indent=2).encode("utf-16"),
    ],
)
def test_uninstall_restores_the_exact_bytes(project, content):
    project.write({GEMINI: content})
    assert hooks(project, "install", "gemini")["installed"]
    hooks(project, "uninstall", "gemini")
    assert (project.root / GEMINI).read_bytes() == content


@pytest.mark.parametrize(
    "content", ["{}", '{"version": 1}', '{"version": 1, "hooks": {"stop": [{"command": "./audit.sh"}]}}']
)
def test_a_flat_file_gets_a_version_and_a_command_that_fails_in_silence(project, content):
    project.write({CURSOR: content})
    hooks(project, "install", "cursor", prepare=as_python(project.base / "removed"))
    settings = json.loads(project.read(CURSOR))
    assert settings["version"] == 1
    assert project.run("sh", "-c", settings["hooks"]["stop"][-1]["command"]).stdout == b""
    hooks(project, "uninstall", "cursor")
    assert project.read(CURSOR) == content


def test_others_keep_their_place_and_the_file_its_layout(project):
    def laid_out(settings):
        return json.dumps(settings, indent="\t", ensure_ascii=False).replace("\n", "\r\n")

    project.write({CODEX: laid_out(SETTINGS)})
    hooks(project, "install", "codex")
    merged = json.loads(project.read(CODEX))
    assert project.read(CODEX) == laid_out(merged)
    assert (list(merged), merged["hooks"]["SessionStart"][0]) == (list(SETTINGS), THEIRS)

    merged["hooks"]["SessionStart"].append(THEIRS)
    merged["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    project.write({CODEX: laid_out(merged | {"later": True})})
    hooks(project, "uninstall", "codex")
    left = {"SessionStart": [THEIRS, THEIRS], "Other": [THEIRS], "Stop": [{"hooks": THEIRS["hooks"]}]}
    assert project.read(CODEX) == laid_out(SETTINGS | {"hooks": left, "later": True})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n  "a": 1,\n}', "line "),
        (COMMENTED, "line 1"),
        ('{"a": NaN}', "NaN"),
        ("[]", "object"),
        ('{"hooks": []}', '"hooks"'),
        ('{"hooks": {"Stop": {}}}', "hooks.Stop"),
    ],
)
def test_what_the_client_could_not_read_is_refused(project, content, cause):
    project.write({CLAUDE: content})
    for verb in ("install", "uninstall"):
        assert cause in project.error("hooks", verb, "--agent", "claude-code")
    assert project.read(CLAUDE) == content


def test_links_and_permissions_stay(project):
    shared, twin = project.base / "dotfiles.json", project.base / "twin.json"
    shared.write_text('{"a": 1}')
    shared.chmod(0o600)
    project.link(CLAUDE, shared)
    assert str(shared) in project.ctl("hooks", "install", "--agent", "claude-code").stderr.decode()
    assert (project.root / CLAUDE).is_symlink() and "agent-event" in shared.read_text()
    assert project.permissions(CLAUDE) == 0o600
    os.link(shared, twin)
    hooks(project, "uninstall", "claude-code")
    assert twin.read_text() == '{"a": 1}'
    shared.chmod(0o400)
    assert "read-only" in project.error("hooks", "install", "--agent", "claude-code", prepare=obey_permissions)


def test_timeouts_are_in_each_clients_unit(project):
    for agent, file, timeout in (("claude-code", CLAUDE, 30), ("codex", CODEX, 30), ("gemini", GEMINI, 30_000)):
        hooks(project, "install", agent)
        assert handlers(project, file)[0]["timeout"] == timeout


def test_the_command_runs_with_no_path_from_an_odd_folder_and_only_warns_once_that_is_gone(project):
    odd = project.base / 'it\'s a "$HOME" `x`'
    odd.symlink_to(Path(sys.executable).parents[1])
    store = project.base / "my 'store'"
    project.write({"driftctl.py": "raise SystemExit(2)\n"})
    hooks(project, "install", "gemini", "--store", store, prepare=as_python(odd / "bin" / Path(sys.executable).name))
    command = handlers(project, GEMINI, "BeforeAgent")[0]["command"]
    assert "$HOME" not in command
    event = {"hook_event_name": "BeforeAgent", "session_id": "s", "cwd": str(project.root), "prompt": "Add a greeting"}

    def fire():
        return project.run("/bin/sh", "-c", command, stdin=json.dumps(event).encode(), env={"PATH": "/usr/bin:/bin"})

    assert b"could not run" not in fire().stdout
    assert "Add a greeting" in [it["request"] for it in project.json("drift", "--store", store)["sessions"]]
    odd.unlink()
    assert "could not run" in json.loads(fire().stdout)["systemMessage"]
    assert "is gone" in hooks(project, "status", "gemini")["fault"]
    assert hooks(project, "install", "gemini")["fault"] is None
    assert len(handlers(project, GEMINI)) == 1


def test_in_a_watched_project_the_file_is_recorded_as_setup(project):
    project.commit({"GOAL.md": "# Export invoices\n\n## Scope\n- billing/\n", GEMINI: COMMENTED})
    project.step()
    project.write({"billing/export.py": "def export_invoices():\n    return []\n"})
    for verb in ("install", "uninstall"):
        for agent in ("gemini", "pi"):
            hooks(project, verb, agent)
    assert not project.step()["created"]
    steps = [(it["cause"], *(change["path"] for change in it["changes"])) for it in project.json("log")["steps"][1:]]
    setting_up = [("setup", ".gemini/commands/driftctl.toml", GEMINI), ("setup", PI)]
    assert steps == [("edit", "billing/export.py"), *setting_up * 2]
    assert project.findings(state=None) == []
    assert not any(step["off_goal"] for step in project.json("drift", "tree")["steps"])


def test_installing_starts_no_session(project):
    project.commit({"a.py": "A = 1\n"})
    for agent in ("claude-code", "gemini"):
        hooks(project, "install", agent)
    Agent(project).prompt("Change a").edit({"a.py": "A = 2\n"})
    assert [(it["session"], it["request"]) for it in project.json("drift")["sessions"]] == [(1, "Change a")]
    assert [it["prompt"] for it in project.json("log")["steps"]] == [None, None, 1]


def test_it_warns_where_the_file_would_be_committed(project):
    project.commit({".gitignore": ".claude/\n", GEMINI: "{}"})
    output = {it: project.ctl("hooks", "install", "--agent", it).stderr.decode() for it in SETUPS}
    assert output["claude-code"] == ""
    assert "would be committed" in output["codex"] and "git tracks" in output["gemini"]


def test_hooks_are_never_put_in_a_second_file(project):
    (project.home / ".codex").mkdir()
    (config := project.home / ".codex/config.toml").write_text('# command = "driftctl agent-event codex"\n')
    hooks(project, "install", "codex")
    config.write_text('[[hooks.Stop.hooks]]\ncommand = "driftctl agent-event codex"\n')
    assert "twice" in hooks(project, "status", "codex")["fault"]
    hooks(project, "uninstall", "codex")
    assert str(config) in project.error("hooks", "install", "--agent", "codex")
    assert not (project.root / CODEX).exists()
    project.write({".claude/settings.json": '{"permissions": {"allow": ["Bash(driftctl agent-event:*)"]}}'})
    assert hooks(project, "install", "claude-code")["fault"] is None


def test_the_users_own_entry_is_neither_doubled_nor_removed(project):
    own = {"type": "command", "command": "tee -a log | driftctl agent-event codex"}
    project.write({CODEX: json.dumps({"hooks": {"SessionStart": [{"hooks": [own]}]}}), PI: "export default 1\n"})
    hooks(project, "install", "codex")
    assert handlers(project, CODEX) == [own]
    assert "by hand" in project.text("hooks", "uninstall", "--agent", "codex")
    assert handlers(project, CODEX) == [own]
    assert "not written by driftctl" in project.error("hooks", "install", "--agent", "pi")
    hooks(project, "uninstall", "pi")
    assert project.read(PI) == "export default 1\n"


def test_status_names_what_keeps_the_hooks_from_running(project):
    project.write({CLAUDE: '{"disableAllHooks": true}', CODEX: codecs.BOM_UTF8 + b"{}"})
    for agent in ("claude-code", "codex", "gemini", "pi"):
        hooks(project, "install", agent)
    project.write({GEMINI: project.read(GEMINI) + ",", PI: project.read(PI) + "// older\n"})
    faults = [it["fault"] for it in project.json("hooks", "status")["agents"]]
    causes = ("disableAllHooks", "byte-order mark", "not valid JSON", "another version")
    assert all(cause in fault for cause, fault in zip(causes, faults, strict=True))


def test_a_refused_project_gets_no_hooks(project):
    project.write({"a": "1", "b": "2"})
    project.ctl("config", "set", "limits.files", "1")
    before = tree(project.root)
    assert "limits.files" in project.error("hooks", "install", "--agent", "pi")
    assert tree(project.root) == before
    assert "home folder" in project.error("hooks", "install", "--agent", "codex", cwd=project.home)
    assert not (project.home / ".codex").exists()


def test_a_broken_store_does_not_prevent_uninstall(project):
    hooks(project, "install", "codex")
    (project.store / "shadow.git/HEAD").write_text("nonsense")
    assert hooks(project, "uninstall", "codex")["changed"]
    assert not (project.root / CODEX).exists()


def test_a_linked_worktree_needs_codexs_hooks_in_the_main_one_too(project):
    project.commit({"a": "1"})
    project.git("worktree", "add", linked := project.base / "linked")
    assert f"in {project.root} as well" in hooks(project, "install", "codex", cwd=linked)["fault"]
    assert hooks(project, "install", "codex")["fault"] is None
    assert hooks(project, "status", "codex", cwd=linked)["fault"] is None

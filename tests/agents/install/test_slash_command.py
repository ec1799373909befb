"""/driftctl comes and goes with the hooks."""

import pytest

from tests.sandbox import files_in

FILES = {"claude-code": ".claude/commands/driftctl.md", "gemini": ".gemini/commands/driftctl.toml"}


@pytest.mark.parametrize(("agent", "file"), FILES.items())
def test_it_is_installed_with_the_hooks_and_leaves_nothing_behind(project, agent, file):
    project.step({"a.txt": "1\n"})
    project.ctl("hooks", "install", "--agent", agent)
    step = project.json("log")["steps"][-1]
    assert step["cause"] == "setup" and file in [it["path"] for it in step["changes"]]
    project.ctl("hooks", "uninstall", "--agent", agent)
    assert [it.name for it in project.root.iterdir()] == ["a.txt"]
    assert project.stored() == {"a.txt"}


@pytest.mark.parametrize("own", [".claude/commands/driftctl.md", ".claude/commands"])
def test_a_file_of_the_users_in_its_way_is_never_touched(project, own):
    project.write({own: "Mine\n"})
    before = files_in(project.root)
    assert b"/driftctl is not installed" in project.ctl("hooks", "install", "--agent", "claude-code").stderr
    project.ctl("hooks", "uninstall", "--agent", "claude-code")
    assert files_in(project.root) == before

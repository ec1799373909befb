"""How git is asked: with the user's settings, and never behind its back when it refuses."""

import os
import shutil

import pytest

from tests.hooked import Agent
from tests.samples import MERGE, WRAP

needs_chown = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give files away.")


@pytest.mark.parametrize("damage", [{".git/index": "junk"}, {".git/HEAD": None}, {".git/config": "[broken"}])
def test_a_damaged_repository_is_not_recorded_as_a_plain_folder(project, damage):
    project.commit({"a": "a"})
    project.step()
    project.write({".git/info/exclude": "mine\n", "mine": "private"} | damage)
    assert "cannot be listed, because git failed" in project.error("snapshot")
    Agent(project).prompt()
    assert "git failed" in project.text("status", status=None)
    assert project.stored() == {"a"}


def test_an_empty_git_folder_is_no_repository(project):
    (project.root / ".git").mkdir()
    project.step({"a": "a"})
    assert project.stored() == {"a"}


@needs_chown
def test_another_owners_repository_is_refused_until_the_user_trusts_it(project):
    project.commit({"a": "a"})
    project.write({".git/info/exclude": "mine\n", "mine": "private"})
    project.run("chown", "-R", "65534", ".")
    for command in ("snapshot", "check", "replay"):
        assert f"--add safe.directory {project.root}" in project.error(command)
    project.git("config", "--global", "safe.directory", project.root, cwd="..")
    project.step()
    assert project.stored() == {"a"}


def test_a_refused_nested_repository_is_named_and_the_rest_is_recorded(project):
    project.git("init", "lib")
    project.step({"a": "a", "lib/b": "b"})
    project.write({"a": "new", "lib/.git/index": "junk", "lib/.git/info/exclude": "mine\n", "lib/mine": "private"})
    done = project.ctl("snapshot")
    assert b"modified a" in done.stdout
    assert f"git failed in {project.root}/lib" in done.stderr.decode()
    assert f"git failed in {project.root}/lib" in project.text("status", status=None)
    assert project.stored() == {"a", "lib/b"}


def test_settings_in_the_environment_reach_git(project):
    project.commit({"a": "a"})
    (project.home / "rules").write_text("mine\n")
    project.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.excludesFile", "GIT_CONFIG_VALUE_0": "~/rules"}
    project.step({"mine": "private"})
    assert project.stored() == {"a"}


@pytest.mark.parametrize("command", ["snapshot", "replay", "check"])
def test_a_git_that_is_too_old_is_named(project, command):
    project.commit({"a": "a"})
    old = project.home / "git"
    cases = '*--version) echo "git version 2.17.1";; *" log "*) exit 129;;'
    old.write_text(f'#!/bin/sh\ncase "$*" in {cases} *) exec {shutil.which("git")} "$@";; esac\n')
    old.chmod(0o755)
    message = project.error(command, env={"PATH": f"{project.home}:{project.env['PATH']}"})
    assert "needs git 2.26 or later, and the one on PATH is 2.17.1" in message


@pytest.mark.parametrize(
    "setting", ["log.diffMerges=combined", "log.diffMerges=off", "i18n.logOutputEncoding=UTF-16", "diff.orderFile=gone"]
)
def test_the_users_log_settings_do_not_change_a_check(project, setting):
    project.commit({"a.py": MERGE})
    project.git("switch", "-c", "side")
    project.commit({"a.py": WRAP})
    project.git("switch", "-")
    project.commit({"b": "b"})
    project.git("merge", "side", "-m", "merge")
    project.write({"a.py": MERGE})
    project.git("add", "-A")
    project.git("config", *setting.split("="))
    assert "file-reverted" in {it["kind"] for it in project.json("check", status=None)["findings"]}


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_an_applied_stash_is_not_the_authors_work(project, algorithm):
    project.git("init", f"--object-format={algorithm}")
    project.commit({"a.py": MERGE})
    project.step()
    project.step({"a.py": WRAP, "new.py": "n = 1\n"})
    project.git("stash", "-u")
    project.step()
    project.git("stash", "apply")
    project.step()
    assert project.json("log")["steps"][-1]["cause"] == "git"

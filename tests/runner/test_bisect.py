"""Finding the step that broke something."""

import os
import signal
import subprocess
import sys

import pytest

from tests.sandbox import DRIFTCTL, files_in

FINE = ("--", "grep", "-q", "fine", "state")


def history(project, *states):
    for number, state in enumerate(states, 1):
        project.step({"state": f"{state} {number}\n"})


def good_and_bad(project, *args, **options):
    found = project.json("bisect", *args, **options)
    return found["last_good"], found["first_bad"]


def test_it_names_the_first_bad_step_and_leaves_nothing_behind(project):
    history(project, "fine", "fine", "fine", "broken", "broken")
    (scratch := project.base / "scratch").mkdir()
    before = files_in(project.root)
    script = "echo noise; test ! -e built && touch built && grep -q fine state && rm state"
    assert good_and_bad(project, "--", "sh", "-c", script, env={"TMPDIR": str(scratch)}) == (3, 4)
    assert (files_in(project.root), list(scratch.iterdir())) == (before, [])
    assert b"+broken 4" in project.follow(project.text("bisect", *FINE).splitlines()[-1]).stdout


def test_edits_that_no_step_holds_yet_are_tried_too(project):
    history(project, "fine", "fine")
    assert good_and_bad(project, *FINE) == (2, None)
    project.write({"state": "broken"})
    assert good_and_bad(project, *FINE) == (2, 3)


def test_it_starts_from_where_the_command_last_passed(project):
    history(project, "fine", "broken", "broken", "broken", "fine")
    project.ctl("run", *FINE)
    history(project, "broken", "broken")
    assert [it["step"] for it in project.json("bisect", *FINE)["tried"]] == [7, 5, 6]
    assert good_and_bad(project, "--good", 1, "--bad", 4, *FINE) == (1, 2)
    assert "given as good" in project.error("bisect", "--good", 2, *FINE)
    assert "must come before" in project.error("bisect", "--good", 5, "--bad", 2, *FINE, status=2)


def test_skipped_steps_are_ignored_or_reported_as_a_range(project):
    history(project, "fine", "fine", "skip", "fine", "skip", "broken", "skip")
    found = project.json("bisect", "--", "sh", "-c", "grep -q skip state && exit 125; grep -q fine state")
    assert (found["last_good"], found["candidates"]) == (4, [5, 6])
    assert "skipped every step" in project.error("bisect", "--", "sh", "-c", "exit 125")


def test_a_baseline_that_is_older_than_the_test_or_already_fails(project):
    history(project, "early", "early", "fine", "broken", "broken", "broken", "broken", "broken")
    assert good_and_bad(project, *FINE) == (3, 4)
    assert good_and_bad(project, "--", "false") == (None, 1)


@pytest.mark.parametrize("command", [["no-such-program"], ["./absent"], ["sh", "-c", "no-such-program"]])
def test_a_command_that_is_not_found_blames_no_step(project, command):
    history(project, "fine", "broken")
    assert project.ctl("bisect", "--", *command, status=3).stdout == b""


def test_modes_links_and_the_working_folder_are_those_of_the_step(project):
    project.step({"tools/real": "#!/bin/sh\n"})
    project.link("tools/check", "real")
    for mode in (0o755, 0o700, 0o600):
        (project.root / "tools/real").chmod(mode)
        project.step()
    assert good_and_bad(project, "--", "./check", cwd="tools") == (3, 4)


def test_links_arguments_and_git_variables_do_not_lead_back_to_the_project(project):
    project.commit({"state": "fine"})
    project.link("absolute", project.root / "state")
    project.link("roundabout", "../project/state")
    history(project, "fine", "broken", "broken")
    before = files_in(project.root)
    script = 'git tag leaked; grep -q fine "$0" && echo x > absolute && echo x > roundabout'
    variables = {"GIT_DIR": str(project.root / ".git"), "TMPDIR": str(project.root)}
    assert good_and_bad(project, "--", "sh", "-c", script, project.root / "state", env=variables) == (1, 2)
    assert files_in(project.root) == before


def test_only_linked_folders_are_shared(project):
    project.write({"node_modules/tool": "", ".venv/tool": ""})
    history(project, "fine", "broken")
    command = ("--", "sh", "-c", "ls node_modules/tool .venv/tool && grep -q fine state")
    assert "--link" in project.text("bisect", *command)
    assert good_and_bad(project, "--link", "node_modules", ".venv", *command) == (1, 2)
    assert (project.root / "node_modules/tool").exists()
    assert "Check --link" in project.error("bisect", "--link", "absent", *command)


def test_it_warns_when_python_would_import_the_live_files(project):
    project.step({"src/shop.py": ""})
    venv = project.base / "venv"
    project.run(sys.executable, "-m", "venv", "--without-pip", venv)
    command = ("bisect", "--", venv / "bin/python", "-c", "pass")
    assert "warning" not in project.error(*command, status=0)
    assert "PYTHONPATH holds" in project.error(*command, status=0, env={"PYTHONPATH": str(project.root / "src")})
    (next(venv.glob("lib/*/site-packages")) / "shop.pth").write_text(f"{project.root}/src\n")
    assert "editable install" in project.error(*command, status=0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_command_and_removes_the_copy(project, number):
    history(project, "fine", "broken")
    (scratch := project.base / "scratch").mkdir()
    os.mkfifo(pipe := project.base / "pipe")
    argv = [*DRIFTCTL, "bisect", "--", "sh", "-c", f"exec sleep 100 > {pipe}"]
    running = subprocess.Popen(argv, cwd=project.root, env=project.env | {"TMPDIR": str(scratch)})
    with open(pipe) as held_by_the_command:
        running.send_signal(number)
        assert (running.wait(60), held_by_the_command.read()) == (130, "")
    assert list(scratch.iterdir()) == []


def test_a_replay_can_be_bisected(project):
    for state in ("fine", "fine still", "broken", "broken still"):
        project.commit({"state": state}, f"Make it {state}")
    project.ctl("replay", "--store", store := project.base / "replay")
    assert "Step 3 is the first bad step" in (text := project.text("bisect", "--store", store, *FINE))
    assert "Make it broken" in text

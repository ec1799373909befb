"""`driftctl run`, and the green step, which is the latest one on which a test run passed."""

import fcntl
import os
import signal
import subprocess
import sys

import pytest

from tests.sandbox import DRIFTCTL

GOAL = {"GOAL.md": "Ship it\n\nDone when: `sh check.sh` passes\n"}
RUN_TESTS = ("run", "--", "sh", "check.sh")


def start_run(project, script, **streams):
    return subprocess.Popen([*DRIFTCTL, "run", "--", "sh", "-c", script], cwd=project.root, env=project.env, **streams)


def test_streams_and_status_pass_through_and_changes_become_a_step(project):
    data = bytes(range(256)) * 2000
    result = project.ctl("run", "--", "sh", "-c", r"tee copy; printf 'oops\377' >&2; exit 7", stdin=data, status=7)
    assert result.stdout == data
    assert result.stderr.startswith(b"oops\xff")
    assert project.show(2, "copy") == data


def test_a_command_is_a_check_by_its_summary_or_says_how_to_become_one(project):
    project.write({"suite.sh": "echo '2 passed in 0.1s'\n", "smoke.sh": "true\n"})
    assert b"checks.commands" in project.ctl("run", "--", "sh", "smoke.sh").stderr
    assert b"the check passed" in project.ctl("run", "--", "sh", "suite.sh").stderr


def test_the_commands_options_are_not_parsed_by_driftctl(project):
    assert project.text("run", "printf", "%s ", "--json", "-C", "--", "--help") == "--json -C -- --help "
    assert project.json("run", "--", "echo", "noise")["exit_status"] == 0


def test_exit_statuses_match_a_shells(project):
    project.write({"plain": "exit 4\n"})
    assert "command not found" in project.error("run", "--", "no-such-program", status=127)
    assert "Permission denied" in project.error("run", "--", "./plain", status=126)
    (project.root / "plain").chmod(0o755)
    project.ctl("run", "--", "./plain", status=4)
    project.ctl("run", "--", "sh", "-c", "kill -9 $$", status=137)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_output_is_live_and_a_signal_reaches_the_command(project, signal_number):
    script = "trap 'touch tidied; exit 9' TERM INT; echo ready; while :; do sleep 0.1; done"
    with start_run(project, script, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal_number)
        assert process.wait(60) == 9
    assert "tidied" in project.stored()


def test_closing_stdout_ends_the_command_with_sigpipe(project):
    with start_run(project, "exec yes", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == 128 + signal.SIGPIPE


def test_a_process_left_in_the_background_is_not_waited_for_and_keeps_its_output(project):
    script = "exec 3<&0; (read -r word <&3; echo $word) &"
    with start_run(project, script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.wait(60) == 0
        assert process.communicate(b"late\n", timeout=60)[0] == b"late\n"


@pytest.mark.parametrize("goal", [GOAL, {}])
def test_the_command_gets_a_terminal_if_driftctl_has_one(project, goal):
    project.write({**goal, "check.sh": "test -t 0 && test -t 1 && test -t 2 && echo terminal\n"})
    project.env["TERM"] = "dumb"  # No progress bar.
    controller, terminal = os.openpty()
    assert start_run(project, "sh check.sh", stdin=terminal, stdout=terminal, stderr=terminal).wait(60) == 0
    assert b"terminal\r\n" in os.read(controller, 10_000)
    os.close(controller)
    os.close(terminal)


def test_the_store_is_unlocked_while_the_command_runs(project):
    assert b"No change" in project.ctl("run", "--", *DRIFTCTL, "snapshot").stdout


def test_a_locked_or_unusable_store_only_warns(project):
    project.step({"a": "1"})
    project.ctl("config", "set", "limits.lock_wait", "0.1s")
    with open(project.store / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        locked = project.ctl("run", "--", "sh", "-c", "echo ran; exit 5", status=5)
    unusable = project.ctl("run", "--", "echo", "ran", env={"DRIFTCTL_HOME": str(project.root / "a" / "b")})
    for result in (locked, unusable):
        assert result.stdout == b"ran\n"
        assert b"not recorded" in result.stderr


def test_secrets_and_long_output_stay_out_of_the_store(project):
    secrets = ["ghp_" + "abcd" * 9, "hunter2hunter", "correct-horse", "from-the-environment", "opensesame"]
    script = f"echo early-line; seq 2000; echo $0 $MY_TOKEN https://me:{secrets[2]}@host 'password: {secrets[4]}'"
    project.write({"print.sh": "echo early-output; seq 2000"})
    project.ctl("run", "--", "sh", "print.sh")
    result = project.ctl("run", "sh", "-c", script, secrets[0], "--api-key", secrets[1], env={"MY_TOKEN": secrets[3]})
    assert secrets[0].encode() in result.stdout
    journal = b"".join(it.read_bytes() for it in project.store.glob("journal.db*"))
    assert b"early-line" in journal
    assert [it for it in (*secrets, "early-output") if it.encode() in journal] == []


def test_green_is_the_latest_step_on_which_a_test_run_passed(project):
    project.step({**GOAL, "check.sh": "grep -q fine state", "state": "fine 1"})
    project.ctl("run", "--", "true")
    assert "no check has passed" in project.error("show", "--step", "green", "state")
    for state, status in (("fine 1", 0), ("fine 2", 0), ("broken", 1)):
        project.write({"state": state})
        project.ctl(*RUN_TESTS, status=status)
    project.ctl("run", "--", "sh", "-c", "sh check.sh || true")
    assert (project.show("green", "state"), project.show("green~1", "state")) == (b"fine 2", b"fine 1")
    assert "step 2, where `sh check.sh` passed; 1 file changed since" in project.text("status")
    assert project.json("status")["failing"]["step"] == 3


def test_a_pass_holds_after_a_docs_edit_and_a_return_to_the_tested_code(project):
    project.step({".driftctl.toml": 'checks.commands = ["test a,b"]', "a.py": "x = 1\n"})
    project.ctl("run", "--", "test", "a,b")
    for files, holds in (({"README.md": "Hello"}, True), ({"a.py": "x = 2\n"}, False), ({"a.py": "x = 1\n"}, True)):
        project.step(files)
        assert project.json("status")["green_holds"] is holds


def test_a_later_failure_on_the_same_files_invalidates_a_pass(project):
    project.step({**GOAL, "check.sh": "exit $FLAKE"})
    project.ctl(*RUN_TESTS, env={"FLAKE": "0"})
    project.ctl(*RUN_TESTS, env={"FLAKE": "1"}, status=1)
    assert project.json("status")["last_green"] is None


def test_a_piped_pytest_is_judged_by_its_summary(project):
    piped = ("run", "--", "sh", "-c", f"{sys.executable} -m pytest -q | tail -1")
    for test, outcome in (("", "unknown"), ("def test_a(): assert 0", "fail"), ("def test_a(): assert 10", "pass")):
        project.write({"test_a.py": test})
        assert project.json(*piped)["check"]["outcome"] == outcome


def test_a_test_run_may_write_reports_but_not_change_the_code(project):
    project.step({**GOAL, "check.sh": "echo ran >> report.txt", "a.py": "x = 1\n"})
    assert [project.json(*RUN_TESTS)["check"]["outcome"] for _ in range(2)] == ["pass", "pass"]
    project.write({"check.sh": "echo 'x = 2' > a.py"})
    assert "a.py changed while it ran" in project.json(*RUN_TESTS)["check"]["reason"]
    assert project.json("status")["last_green"] == 2

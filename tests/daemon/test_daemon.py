import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import driftctl
from tests.samples import PARSE_RATE
from tests.sandbox import DRIFTCTL, has_ended, wait_until

# A client that cannot do the work itself, so that a result proves that the daemon did.
THIN = (sys.executable, "-c", "import sys; sys.modules['click'] = None; from driftctl.__main__ import main; main()")


def snapshot(project, *args, program=THIN, **options):
    return json.loads(project.run(*program, "--json", "snapshot", *args, **options).stdout)


def test_it_records_steps_with_their_findings_on_a_private_socket(served):
    status = served.json("daemon", "status")
    socket = Path(status["socket"])
    assert (status["running"], status["pid"], status["watching"]) == (True, served.pid, sys.platform == "linux")
    assert [stat.S_IMODE(it.stat().st_mode) for it in (socket, socket.parent)] == [0o600, 0o700]
    assert served.json("daemon", "start")["pid"] == served.pid

    for text in (PARSE_RATE, PARSE_RATE + "X = 1\n", PARSE_RATE):
        served.write({"sub/rates.py": text})
        result = snapshot(served, "--cost", "0.5", cwd="sub")

    assert [(it["kind"], it["cost_usd"]) for it in result["findings"]] == [("file-reverted", 0.5)]
    assert served.json("daemon", "stop")["stopped"] == served.pid
    assert has_ended(served.pid) and not socket.exists() and not served.json("daemon", "status")["running"]


def test_text_errors_and_exit_statuses_come_through(served):
    for text in ("2\n", "1\n"):
        served.write({"a.txt": text})
        done = served.run(*THIN, "snapshot", "--fail-on", "note", status=int(text == "1\n"))

    assert done.stdout.startswith(b"Step 3: modified a.txt\n")
    assert b"not an amount" in served.run(*THIN, "snapshot", "--cost", "much", status=2).stderr


def test_the_clients_time_zone_counts_and_its_settings_are_read_afresh(served):
    served.write({"a.txt": "2\n", "big": "x" * 2000})
    snapshot(served, "--at", "2026-03-01T10:00", env={"TZ": "XYZ-5"})
    served.ctl("config", "set", "limits.file_size", "1KiB")

    assert [it["path"] for it in snapshot(served)["skipped"]] == ["big"]
    assert served.json("log")["steps"][1]["time"].startswith("2026-03-01T05:00")


def test_plain_commands_start_none_and_the_environment_variable_forbids_one(project):
    project.write({"a.txt": "1\n"})
    assert "DRIFTCTL_DAEMON=0" in project.error("daemon", "start")
    del project.env["DRIFTCTL_DAEMON"]
    project.run(*DRIFTCTL, "snapshot")

    assert not (project.base / "stores/daemons").exists()


def test_the_environment_variable_keeps_a_client_from_a_running_daemon(served):
    served.run(*THIN, "snapshot", env={"DRIFTCTL_DAEMON": "0"}, status=3)


def test_it_sees_what_other_processes_do_to_the_store(served):
    served.step({"a.txt": "2\n", "b.txt": "b\n"})
    served.ctl("restore", "--step", 1, "--delete")
    assert not snapshot(served)["created"]

    for part in served.store.glob("index.db*"):
        part.unlink()
    served.write({"c.txt": "c\n"})

    assert [it["path"] for it in snapshot(served)["changes"]] == ["c.txt"]
    assert served.stored() == {"a.txt", "c.txt"}


def test_a_killed_daemon_leaves_the_work_to_the_client_and_can_be_replaced(served):
    os.kill(served.pid, signal.SIGKILL)
    wait_until(lambda: has_ended(served.pid))
    served.write({"a.txt": "2\n"})

    assert snapshot(served, program=DRIFTCTL)["step"] == 2
    assert served.json("daemon", "start")["pid"] != served.pid


def test_a_stopped_daemon_is_bypassed_and_does_nothing_when_it_wakes(served):
    os.kill(served.pid, signal.SIGSTOP)
    served.write({"a.txt": "2\n"})
    try:
        assert snapshot(served, "--cost", "1", program=DRIFTCTL)["created"]
    finally:
        os.kill(served.pid, signal.SIGCONT)

    wait_until(lambda: has_ended(served.pid))
    assert served.json("status")["cost_usd"] == 1


@pytest.mark.parametrize(
    ("method", "signal_name"),
    [
        ("storage.shadow.repository.Shadow.publish", "SIGSTOP"),
        ("storage.journal.journal.Journal.record_activity", "SIGKILL"),
        ("drift.analyzer.Analysis.run", "SIGKILL"),
    ],
)
def test_a_daemon_that_fails_halfway_changes_nothing_about_the_result(project, method, signal_name):
    del project.env["DRIFTCTL_DAEMON"]
    project.step({"a.txt": "1\n"})
    module, owner, name = method.rsplit(".", 2)
    script = (
        f"import os, signal; from driftctl.{module} import {owner}; from driftctl.__main__ import main; "
        f"{owner}.{name} = lambda *_: os.kill(os.getpid(), signal.{signal_name}); main()"
    )
    command = [sys.executable, "-c", script, "daemon", "start", "--foreground"]
    with subprocess.Popen(command, cwd=project.root, env=project.env) as daemon:
        try:
            wait_until(lambda: project.json("daemon", "status")["socket"] and project.json("daemon", "start"))
            project.write({"a.txt": "2\n"})
            result = snapshot(project, "--cost", "1", "--request", "Count", program=DRIFTCTL)
            assert daemon.wait(10) == -signal.SIGKILL
        finally:
            daemon.kill()

    assert (result["step"], result["created"], len(result["changes"])) == (2, True, 1)
    assert [it["cost_usd"] for it in project.json("log")["steps"]] == [None, 1]
    assert "1 recorded" in project.error("show", "--step", "prompt~1", "a.txt")


def test_it_exits_when_the_project_is_gone(served):
    shutil.rmtree(served.root)

    wait_until(lambda: has_ended(served.pid))


def test_it_exits_when_idle(served):
    served.ctl("config", "set", "daemon.idle", "0.1s")

    wait_until(lambda: has_ended(served.pid))


def test_it_exits_when_driftctl_is_upgraded_and_works_under_a_long_path(project):
    installed = project.base / "site"
    shutil.copytree(Path(driftctl.__file__).parent, installed / "driftctl")
    del project.env["DRIFTCTL_DAEMON"]
    project.env |= {"PYTHONPATH": str(installed), "DRIFTCTL_HOME": str(project.base / ("long" * 40))}
    pid = json.loads(project.run(*DRIFTCTL, "daemon", "start", "--json").stdout)["pid"]
    try:
        project.write({"a.txt": "1\n"})
        assert snapshot(project)["step"] == 1
        with (installed / "driftctl/__init__.py").open("a") as file:
            file.write('__version__ = "99"\n')
        wait_until(lambda: has_ended(pid))
    finally:
        project.ctl("daemon", "stop")


def test_a_large_baseline_is_indexed_while_nobody_waits(project):
    del project.env["DRIFTCTL_DAEMON"]
    project.write({f"notes/{n}.txt": f"{n}\n" for n in range(320)} | {"rates.py": PARSE_RATE})
    project.ctl("daemon", "start")
    try:
        assert snapshot(project)["pending"]
        wait_until(lambda: not project.json("status")["pending_steps"])
        project.write({"copy.py": PARSE_RATE})

        assert [it["kind"] for it in snapshot(project)["findings"]] == ["code-repeated"]
    finally:
        project.ctl("daemon", "stop")


def test_watch_records_quiet_files_prints_findings_and_starts_the_daemon(project):
    del project.env["DRIFTCTL_DAEMON"]
    project.write({"rates.py": PARSE_RATE})
    project.ctl("config", "set", "watch.quiet", "0.1s")
    command = [*DRIFTCTL, "watch", "--json", "--actor", "editor"]
    with subprocess.Popen(command, cwd=project.root, env=project.env, stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["step"] == 1
            project.write({"new/copy.py": PARSE_RATE})
            update = json.loads(watch.stdout.readline())
            wait_until(lambda: project.json("daemon", "status")["running"])
            time.sleep(0.3)
        finally:
            watch.terminate()
            project.ctl("daemon", "stop")
        assert (watch.wait(10), watch.stdout.read()) == (0, b"")

    assert (update["step"], [it["kind"] for it in update["findings"]]) == (2, ["code-repeated"])
    assert project.json("log")["steps"][1]["actor"] == "editor"


def test_of_many_that_are_launched_at_once_one_starts_and_can_be_stopped_at_once(project):
    del project.env["DRIFTCTL_DAEMON"]
    project.step({"a.txt": "1\n"})
    eight = """if True:
        from driftctl.daemon.launch import launch
        from driftctl.storage.location import locate
        print(*(child and child.pid for child in map(launch, [locate()] * 8)))
    """
    first, *others = project.run(sys.executable, "-c", eight, project.root, project.store).stdout.split()

    assert project.json("daemon", "stop")["stopped"] == int(first)
    wait_until(lambda: has_ended(int(first)))
    assert others == [b"None"] * 7


def test_a_relative_home_for_the_stores(project):
    project.env = {**project.env, "DRIFTCTL_DAEMON": "", "DRIFTCTL_HOME": "../stores"}
    project.ctl("daemon", "start")
    try:
        assert snapshot(project)["step"] == 1
    finally:
        project.ctl("daemon", "stop")


@pytest.mark.parametrize("damage", [": > journal.db", "rm *-wal *-shm"])
def test_a_database_that_is_damaged_while_it_is_open_locks_nobody_out(served, damage):
    snapshot(served, "-m", "before")
    served.run("sh", "-c", damage, cwd=served.store)
    served.step({"a.txt": "2\n"})
    served.write({"a.txt": "3\n"})
    snapshot(served, "-m", "after")

    assert served.show("after", "a.txt") == b"3\n"


def test_it_keeps_nothing_of_a_purged_file(served):
    served.write({"zebracorn.txt": "1\n"})
    snapshot(served)
    served.ctl("store", "purge", "zebracorn.txt")
    held = Path(f"/proc/{served.pid}/fd")
    wait_until(lambda: not any(os.path.realpath(it).endswith(".db (deleted)") for it in held.glob("*")))
    served.ctl("daemon", "stop")

    assert not [it for it in served.store.rglob("*") if it.is_file() and b"zebracorn" in it.read_bytes()]


def test_output_that_cannot_be_written_counts_as_it_does_without_it(served):
    served.run("sh", "-c", '"$@" >&-', "sh", *THIN, "snapshot")
    if os.path.exists("/dev/full"):
        assert b"No space" in served.run("sh", "-c", '"$@" >/dev/full', "sh", *THIN, "snapshot", status=3).stderr
